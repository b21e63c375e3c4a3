"""Matching named feature columns."""

from collections import Counter
from collections.abc import Sequence

from serve.errors import InputError

SHOWN = 5


def column_order(
    given: Sequence[str], expected: Sequence[str], what: object, owner: object = "the model"
) -> list[int]:
    """The position in `given` of each of `expected`, so that `features[:, order]` has the expected order.

    Letter case and outer blanks are ignored, unless they are all that tells two columns apart.
    `what` has the columns `given` and `owner` has those `expected`; both appear only in the error.
    """
    if list(given) == list(expected):
        return list(range(len(given)))
    keys, wanted = ([name.strip().casefold() for name in names] for names in (given, expected))
    if len(set(keys)) < len(keys) or len(set(wanted)) < len(wanted):
        keys, wanted = list(given), list(expected)
    position, needed = {key: index for index, key in enumerate(keys)}, set(wanted)
    faults = {
        "missing": [name for name, key in zip(expected, wanted, strict=True) if key not in position],
        "extra": [name for name, key in zip(given, keys, strict=True) if key not in needed],
        "repeated": [key for key, count in (Counter(keys) | Counter(wanted)).items() if count > 1],
    }
    if found := [f"{fault}: {_listed(names)}" for fault, names in faults.items() if names]:
        raise InputError(
            f"{what} does not have the feature columns of {owner} ({'; '.join(found)}). "
            "Columns are matched by name, so give them the same names, in any order."
        )
    return [position[key] for key in wanted]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else ""
    return ", ".join(repr(name[:80]) for name in names[:SHOWN]) + more
