"""A workspace's dvc.yaml, which outlives the release that wrote it."""

import io
from importlib.resources import files
from typing import Any

from ruamel.yaml import YAML

from adapt.config.params import read_yaml
from adapt.utils.console import say
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.utils.files import read_lines, write_whole

TEMPLATE = files("adapt.workspace") / "dvc.yaml"


def stage_definitions() -> dict[str, Any]:
    return read_yaml(TEMPLATE.read_text(encoding="utf-8"), "dvc.yaml")["stages"]


def upgrade_pipeline(workspace: Workspace) -> None:
    """Add the inputs and outputs that this release's stages have and the file lacks. All else stays."""
    path = workspace / layout.PIPELINE
    if not path.is_file() or (text := "".join(read_lines(path))) == TEMPLATE.read_text(encoding="utf-8"):
        return
    yaml = YAML()
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = yaml.load(text)
    missing = [
        (stage, section, entry)
        for name, wanted in yaml.load(TEMPLATE.read_text(encoding="utf-8"))["stages"].items()
        if (stage := document["stages"].get(name))
        for section in ("params", "deps", "outs")
        for entry in wanted.get(section, ())
        if _name(entry) not in map(_name, stage.get(section, ()))
    ]
    for stage, section, entry in missing:
        stage.setdefault(section, []).insert(0, entry)
    if missing:
        yaml.dump(document, upgraded := io.StringIO())
        write_whole(path, upgraded.getvalue())
        say(f"Brought {layout.PIPELINE} up to date for this release of Acclimate.")


def _name(entry: str | dict[str, Any]) -> str:
    return entry if isinstance(entry, str) else next(iter(entry))
