"""The benchmark suites: which data, which tasks, and which classes are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

from adapt.config.params import SMALL_CNN
from adapt.utils.names import suggestion

ARROW = "->"


@dataclass(frozen=True)
class Suite:
    title: str
    dataset: str
    groups: Mapping[str, Sequence[str]]
    """Named lists of tasks. `all` is the default."""
    known: int | None = None
    """That many classes, the first in sorted order, are known. None is a closed set."""
    unknown: int | None = None
    """Only that many of the other classes, the last in sorted order, are in the target."""
    open: bool = False
    """The target's classes that the source lacks are kept, as unknown."""
    withheld: int | None = None
    """Every n-th class, in sorted order, is taken from the source."""
    field: bool = False
    """It is read from feature files or image folders, and scored on held-out images by default."""
    images: bool = True
    feature_kinds: tuple[str, str] = ("", "")
    """What goes before the source's and the target's name in the catalogue."""
    shots: int | None = None
    backbone: str | None = None
    """The only one that the suite is run with."""
    flip: bool = True
    """Whether a mirrored image keeps its class."""
    more_tasks: Sequence[str] = ()
    """Tasks that are run only when named."""

    def tasks(self, names: Sequence[str]) -> list[str]:
        """The tasks that `names` mean, each a task or a group. It raises `ValueError`."""
        choices = {**self.groups, **{task: [task] for task in (*self.groups["all"], *self.more_tasks)}}
        spellings = {_spelling(name): tasks for name, tasks in choices.items()}
        for name in names:
            if _spelling(name) not in spellings:
                raise ValueError(f"{name!r} is not a task of {self.title}. {suggestion(name, choices)}")
        return list(dict.fromkeys(task for name in names for task in spellings[_spelling(name)]))


def _spelling(task: str) -> str:
    return task.replace("→", ARROW).replace(" ", "").lower()


def _pairs(*domains: str) -> list[str]:
    return [ARROW.join(pair) for pair in permutations(domains, 2)]


def _caltech(kind: str, *domains: str) -> Suite:
    return Suite(
        f"Office-Caltech, {kind} features",
        "office-caltech",
        {"all": _pairs(*domains)},
        images=False,
        feature_kinds=(f"{kind}/", f"{kind}/"),
    )


_OFFICE31 = Suite(
    "Office-31",
    "office31",
    {
        "all": _pairs("amazon", "dslr", "webcam"),
        "tuning": ["amazon->webcam", "webcam->amazon", "dslr->amazon"],
        "others": ["amazon->dslr", "dslr->webcam", "webcam->dslr"],
    },
)
_OFFICE_HOME = Suite("Office-Home", "office-home", {"all": _pairs("Art", "Clipart", "Product", "Real World")})
_VISDA = Suite("VisDA-2017", "visda2017", {"all": ["train->validation"]})
_DIGITS = Suite("Digits", "digits", {"all": ["mnist->optical"]}, backbone=SMALL_CNN, flip=False)
_GENERATED = Suite(
    "Generated data",
    "generated",
    {"all": ["plain->near", "plain->far", "plain->bent"]},
    images=False,
    more_tasks=["plain->mapped"],
)
_GROCERY = Suite(
    "Grocery",
    "grocery",
    {"all": ["catalogue->store->later"]},
    field=True,
    more_tasks=["catalogue->store", "catalogue->later"],
)
_WASTE = Suite("Waste", "waste", {"all": ["trashnet->web"]}, field=True)
_CHARACTERS = Suite("Characters", "chars", {"all": ["fonts->street"]}, field=True, flip=False)

SUITES = {
    "grocery": _GROCERY,
    "grocery-open": replace(_GROCERY, open=True, withheld=3),
    "waste": _WASTE,
    "waste-open": replace(_WASTE, open=True),
    "characters": _CHARACTERS,
    "characters-open": replace(_CHARACTERS, open=True),
    "office31": _OFFICE31,
    "office31-open": replace(_OFFICE31, known=10),
    "office31-open-11": replace(_OFFICE31, known=10, unknown=11),
    "office31-few-shot": replace(
        _OFFICE31,
        groups={"all": ["webcam->amazon", "dslr->amazon"]},
        shots=3,
        more_tasks=_OFFICE31.groups["all"],
    ),
    "office-home": _OFFICE_HOME,
    "office-home-open": replace(_OFFICE_HOME, known=25),
    "visda2017": _VISDA,
    "visda2017-open": replace(_VISDA, known=6),
    "surf-to-decaf": Suite(
        "Office-Caltech, SURF → DeCAF6 features",
        "office-caltech",
        {"all": ["amazon->dslr", "amazon->webcam", "caltech10->dslr", "caltech10->webcam", "webcam->dslr"]},
        images=False,
        feature_kinds=("surf/", "DeCAF6/"),
        shots=3,
        more_tasks=_pairs("amazon", "caltech10", "dslr", "webcam"),
    ),
    "shfa": Suite("Office-31, SURF-800 → SURF-600", "shfa", {"all": ["amazon->dslr"]}, images=False, shots=3),
    "caltech-surf": _caltech("surf", "amazon", "caltech10", "dslr", "webcam"),
    "caltech-googlenet": _caltech("GoogleNet1024", "amazon", "dslr", "webcam"),
    "caltech-decaf": _caltech("DeCAF6", "dslr", "webcam"),
    "digits": _DIGITS,
    "digits-open": replace(_DIGITS, known=6),
    "generated": _GENERATED,
    "generated-open": replace(_GENERATED, known=8),
}
