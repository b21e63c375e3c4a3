"""A workspace under a given root, and reading what its stages hand to each other."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from filelock import FileLock
from pydantic import TypeAdapter

from adapt.config.params import Params, load_params
from adapt.data.domains import Domain
from adapt.data.inputs import Inputs, read_inputs
from adapt.utils.names import Renaming
from adapt.workspace import layout
from adapt.workspace.run_record import RunRecord
from serve.errors import InputError
from serve.utils.files import read_lines, write_whole

if TYPE_CHECKING:
    from adapt.data.embedded import Embedded

Role = Literal["source", "target", "test"]
ROLES: tuple[Role, ...] = get_args(Role)

_MANIFEST: TypeAdapter[Domain | None] = TypeAdapter(Domain | None)


@dataclass(frozen=True)
class Workspace:
    """`workspace / layout.LABELS` is that file's path. Commands and stages work in the current folder."""

    root: Path = Path()

    @property
    def data_root(self) -> Path:
        """Where params.yaml's relative paths start.

        `dvc exp run --temp` works in a copy under .dvc/tmp, which holds only the files that git tracks.
        """
        holder = next((path for path in self.root.resolve().parents if path.match(".dvc/tmp/exps")), None)
        return holder.parents[2] if holder else self.root

    def __truediv__(self, relative: Path | str) -> Path:
        return self.root / relative

    def params(self) -> Params:
        return load_params(self / layout.PARAMS)

    def renaming(self) -> Renaming:
        """Every answer passes through it, so params.yaml is parsed only when it has changed."""
        path = self / layout.PARAMS
        return _renaming(path, path.read_bytes()) if path.is_file() else Renaming({})

    def editing_params(self) -> FileLock:
        """Hold it from reading params.yaml to `edit_params`."""
        self.params()  # It stops with a clear message outside a workspace.
        return FileLock(self / layout.STATE / "params.lock")

    def edit_params(self, changes: Mapping[str, Any]) -> None:
        """By dotted key. The rest of the file stays as it was written."""
        from adapt.config.editing import render_params

        path = (self / layout.PARAMS).resolve()
        write_whole(path, render_params(changes, "".join(read_lines(path)))[0])

    def read_inputs(self) -> Inputs:
        """The data as it is now, which may be newer than the last `dvc repro`."""
        return read_inputs(self.params().data, self.data_root)

    def write_inputs(self, inputs: Inputs) -> None:
        write_whole(self / layout.TRUTH, json.dumps(inputs.truth))
        write_whole(self / layout.DESCRIPTIONS, json.dumps(inputs.descriptions))
        # All that a pretrained backbone depends on, so that a new source image does not export it again.
        write_whole(self / layout.KIND, inputs.target.kind + "\n")
        for role in ROLES:
            write_whole(self / layout.DATA / f"{role}.json", _MANIFEST.dump_json(getattr(inputs, role)))
        # Last, since `status` and the labeling commands take it to mean that the rest is whole.
        write_whole(self / layout.CLASSES, json.dumps(inputs.classes))

    def pulled(self) -> Inputs:
        """What `write_inputs` wrote."""
        source, target, test = map(self.manifest, ROLES)
        assert target is not None
        descriptions = json.loads((self / layout.DESCRIPTIONS).read_bytes())
        return Inputs(self.classes(), source, target, test, self.truth(), descriptions)

    def manifest(self, role: Role) -> Domain | None:
        """All that `pull` found, unreadable images included."""
        domain = _MANIFEST.validate_json((self / layout.DATA / f"{role}.json").read_bytes())
        return domain and domain.under(self.root)

    def classes(self) -> list[str]:
        return json.loads((self / layout.CLASSES).read_bytes())

    def truth(self) -> dict[str, str]:
        """For the oracle and the evaluator only."""
        return json.loads((self / layout.TRUTH).read_bytes())

    def embedded(self, role: Role) -> "Embedded | None":
        from adapt.data.embedded import Embedded  # `acclimate status` need not import NumPy.

        examples = Embedded.load(self / layout.FEATURES / role)
        return examples and Embedded(examples.domain.under(self.root), examples.features)

    def target(self) -> "Embedded":
        examples = self.embedded("target")
        if examples is None:
            raise InputError("the target has not been embedded yet; run `dvc repro` in a workspace")
        return examples

    def run_record(self) -> RunRecord:
        return RunRecord.load(self / layout.RUN)


@lru_cache(4)
def _renaming(path: Path, _contents: bytes) -> Renaming:
    return Renaming(load_params(path).data.renamed)


def write_nothing(folder: Path) -> None:
    """An output that this workspace has no use for. DVC demands it, and does not keep an empty folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "none").write_text("not used\n")
