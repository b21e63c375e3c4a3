"""Adding pictures to a workspace's pool: another folder, or what the server has captured."""

import json
import shutil
from contextlib import suppress
from datetime import date
from pathlib import Path

from adapt.data.inputs import read_pool, targets_of
from adapt.data.tables import read_table, write_table
from adapt.utils.console import say
from adapt.workspace import creation, layout
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.utils.captures import SHARES, captured_images
from serve.utils.files import write_whole

SERVED = layout.CAPTURED / "served.csv"
SERVED_COLUMNS = ("file", "served", "certainty", "review", "model_version", "share")


def add_targets(workspace: Workspace, paths: list[str], captured: bool) -> tuple[int, int]:
    """The number of distinct examples before and after. Relative `paths` start at the current folder."""
    with workspace.editing_params():
        data = workspace.params().data
        before = read_pool(data, workspace.data_root)
        if captured:
            count = _collect_captured(workspace)
            say(f"Captured images that are new: {count:,}. They are in {layout.CAPTURED}/.")
            paths = [*paths, str(workspace / layout.CAPTURED)]
        names = creation.rebased({"data.target": paths}, Path(), workspace.data_root)["data.target"]
        if data.dataset:  # A relative path would be taken for one of its domains.
            names = [
                str((workspace.data_root / name).resolve()) if "://" not in name else name for name in names
            ]
        targets = list(dict.fromkeys([*targets_of(data), *names]))
        after = read_pool(data.model_copy(update={"target": targets}), workspace.data_root)
        if len(after) > len(before):
            workspace.edit_params({"data.target": targets})
            (workspace / layout.PARAMS).touch()  # The list may be the same, and a workbench must notice.
        return len(set(before.digests)), len(set(after.digests))


def _collect_captured(workspace: Workspace) -> int:
    """Move the captured images into the workspace's own folder for them, and say how many were new."""
    found = [path for share in SHARES for path in captured_images(workspace / layout.CAPTURE / share)]
    folder, table = workspace / layout.CAPTURED, workspace / SERVED
    if not (found or table.is_file()):
        raise InputError("nothing has been captured here; serve with `acclimate serve --capture` first")
    folder.mkdir(mode=0o700, exist_ok=True)
    write_whole(folder / ".gitignore", "# Clients' pictures stay out of git.\n*\n")
    rows = [
        list(map(row.__getitem__, SERVED_COLUMNS))
        for row in (read_table(table, ["file"]) if table.is_file() else ())
    ]
    known, before = {Path(row[0]).name for row in rows}, len(rows)
    for path in found:
        if (name := path.name.partition("-")[2]) not in known:
            with suppress(FileNotFoundError):  # The server has just dropped it for a better one.
                (folder / (file := f"{date.today()}/{name}")).parent.mkdir(exist_ok=True)
                shutil.copyfile(path, folder / file)
                rows.append([file, *_served(path.with_suffix(".json")), path.parent.name])
                known.add(name)
    write_table(table, SERVED_COLUMNS, rows)
    for path in found:
        path.unlink(missing_ok=True)
        path.with_suffix(".json").unlink(missing_ok=True)
    return len(rows) - before


def _served(file: Path) -> list[str]:
    """Empty cells if a crash has left no whole answer, since the image is what matters."""
    with suppress(OSError, ValueError):
        answer = json.loads(file.read_bytes())
        return [
            answer["label"] or "unknown",
            answer["certainty"],
            str(answer["review"]).lower(),
            answer["model_version"],
        ]
    return [""] * 4
