"""backbone.lock: the revisions that a workspace first fetched, and what its answers have chosen."""

from typing import Self

from pydantic import BaseModel, ValidationError

from adapt.config.params import Params
from adapt.models.spec import SPEC_FILE, read_spec
from adapt.workspace import layout
from adapt.workspace.choice import Choice
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.utils.files import write_whole


class BackboneLock(BaseModel, frozen=True):
    revisions: dict[str, str] = {}
    """From a backbone's name to its Hugging Face commit."""
    candidates: list[str] = []
    choice: Choice | None = None
    """Among those candidates. It is remembered, so that a corrected answer or a new class cannot undo it."""

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        path = workspace / layout.BACKBONE_LOCK
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError:
            raise InputError(
                f"{path} is damaged; restore it, or delete it to take the newest weights"
            ) from None

    def choice_for(self, params: Params) -> Choice | None:
        return self.choice if self.candidates == params.candidates else None


def lock_backbone(workspace: Workspace, prepared: Workspace, params: Params, choice: Choice | None) -> None:
    """Record the backbone in `prepared`, so that a rerun gets the same. A simulation chooses afresh."""
    revisions, folder = BackboneLock.of(workspace).revisions, prepared / layout.BACKBONE
    if (folder / SPEC_FILE).exists() and (spec := read_spec(folder)).revision:
        revisions[spec.name] = spec.revision
    lock = BackboneLock(revisions=revisions)
    if choice and choice.compared and not params.data.truth:
        lock = BackboneLock(revisions=revisions, candidates=params.candidates, choice=choice)
    write_whole(
        workspace / layout.BACKBONE_LOCK, lock.model_dump_json(indent=2, exclude_defaults=True) + "\n"
    )
