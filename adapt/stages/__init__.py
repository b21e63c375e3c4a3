"""The stages of dvc.yaml. Each reads parameters and files, calls the library, and writes files."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from adapt.utils.registry import Registry

if TYPE_CHECKING:
    from adapt.config.params import Params

NAMES = (
    "fingerprint",
    "pull",
    "backbone",
    "embed",
    "train_source",
    "adapt",
    "export",
    "evaluate",
    "report",
    "package",
)

STAGES: "Registry[Callable[[Params], None]]" = Registry(
    "a stage", {name: f"adapt.stages.{name}:run" for name in NAMES}
)
