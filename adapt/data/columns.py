"""What the names in a table or a list mean: those of feature columns, and labels."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence


def feature_names(header: Iterable[object]) -> list[str]:
    """In lower case, with a repeated name numbered. Empty if all are the same."""
    names = [str(name).strip().casefold() for name in header]
    if len(set(names)) == 1 < len(names):
        return []
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        distinct.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return distinct


def several_labels(labels: Iterable[str], separators: str) -> set[str]:
    """Those of `labels` that are really two or more: numbers, or others of `labels`, in a row."""
    distinct = set(labels)
    return {
        label
        for label in distinct
        if re.fullmatch(r"-?[\d.]+([\s,;|]+-?[\d.]+)+", label)
        or (len(parts := re.split(f"[{separators}]+ *", label)) > 1 and distinct.issuperset(parts))
    }


def are_heterogeneous(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two tables hold different kinds of feature, and not one kind with a column added or lost."""
    if len(first) == len(second):
        return False
    shared = len(set(first) & set(second))
    return 2 * shared < min(len(first), len(second)) or (_is_series(first) and _is_series(second))


def _is_series(names: Sequence[str]) -> bool:
    """Names such as f0, f1, f2 say nothing about what the features are."""
    plain = [re.sub(r"0*(\d+)$", r"\1", name) for name in names]
    stem, start = plain[0][:-1], int(plain[0].endswith("1"))
    return plain == [f"{stem}{number}" for number in range(start, start + len(plain))]
