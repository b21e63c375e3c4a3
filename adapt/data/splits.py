"""Which of a data set's splits serve as the source, and which as the test set."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from adapt.utils.console import say
from adapt.utils.names import first_few, fold
from serve.errors import InputError

Use = Literal["source", "test"]

SPLIT_NAME = re.compile(
    r"(?:.*[\W_])?"
    r"(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id|idate|idation)?|dev|eval(?:uation)?)"
    r"|(?P<test>test(?:ing)?|h[eo]ld[\W_]?out))"
    r"[\W_]*(?:set|data|dataset|split|images?|imgs?)?[\W_]*\d*"
)


def split_kind(name: str) -> str | None:
    """train, val or test; or None if this is no split's name."""
    match = SPLIT_NAME.fullmatch(fold(name))
    return match.lastgroup if match else None


def taken_splits(origin: Path, labelled: Sequence[str], use: Use | None) -> list[str]:
    """A test set takes the held-out split, and a source takes the others, so one set can serve as both."""
    kinds = set(map(split_kind, labelled)) - {None}
    if use == "test" and (kinds == {"train"} or (not kinds and len(labelled) > 1)):
        raise InputError(
            f"{origin} has no labelled split named test or val, only {first_few(labelled)}; "
            "give the test set alone"
        )
    if use is None or len(kinds) < 2:
        return list(labelled)
    held_out = "test" if "test" in kinds else "val"
    taken = [name for name in labelled if (split_kind(name) == held_out) == (use == "test")]
    left_out = [name for name in labelled if name not in taken]
    say(f"{origin}: the {use} data is {first_few(taken)}, without {first_few(left_out)}")
    return taken
