"""Parameters by dotted key, such as `query.budget`: from flags or keywords to params.yaml."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from typing import Any

from ruamel.yaml import YAML, CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from adapt.config.params import Params, read_yaml
from adapt.utils.names import suggestion
from serve.errors import ParameterError

TEMPLATE = files("adapt.config") / "params.yaml"


def render_params(changes: Mapping[str, Any], original: str | None = None) -> tuple[str, Params]:
    """The text of params.yaml with `changes` made, and what it means, checked. Comments are kept."""
    yaml = YAML()
    yaml.width = 4096
    yaml.preserve_quotes = True
    document = yaml.load(original or TEMPLATE.read_text(encoding="utf-8"))
    for key, value in changes.items():
        *sections, name = key.split(".")
        node = document
        for section in sections:
            if node.get(section) is None:
                node[section] = {}
            node = node[section]
            if not isinstance(node, dict):
                raise ParameterError(f"cannot set {key}: {section} is a value, and has no keys under it")
        node[name] = _on_one_line(value)
    text = io.StringIO()
    yaml.dump(document, text)
    return text.getvalue(), Params.parse(read_yaml(text.getvalue(), "the parameters"), "the parameters")


def _on_one_line(value: Any) -> Any:
    """So that the key's comment stays beside it."""
    if not isinstance(value, list | dict):
        return value

    def quoted(part: Any) -> Any:  # ruamel.yaml leaves some signs bare that it then cannot read on one line.
        return (
            DoubleQuotedScalarString(part)
            if isinstance(part, str) and re.search(r"[^\w ./+-]", part)
            else part
        )

    flowing: Any = CommentedSeq(map(quoted, value))
    if isinstance(value, dict):
        flowing = CommentedMap(zip(flowing, map(quoted, value.values()), strict=True))
    flowing.fa.set_flow_style()
    return flowing


def dotted(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        # A class's name may hold a dot.
        if isinstance(value, Mapping) and f"{prefix}{key}" != "data.renamed":
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def from_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Python's `query={"budget": 60}` or `budget=60`. `method` and `backbone` may be given as a name."""
    full_keys = {"method": "method.name", "backbone": "backbone.name"} | {
        key: f"{group}.{key}"
        for group, values in read_yaml(TEMPLATE.read_text(encoding="utf-8"), "params.yaml").items()
        for key in (values if isinstance(values, dict) else ())
        if key != "name" and f"{group}.{key}" != "open_set.precision"  # The short name is the backbone's.
    }
    changes: dict[str, Any] = {}
    for key, value in keywords.items():
        if key.partition(".")[0] not in (names := [*full_keys, *Params.model_fields]):
            raise ParameterError(f"{key!r} is not a parameter. {suggestion(key, names)}")
        if key == "precision" and isinstance(value, float):
            key = "open_set.precision"
        is_group = key in Params.model_fields and isinstance(value, Mapping)
        for full_key, part in dotted({key if is_group else full_keys.get(key, key): value}):
            if full_key in changes:
                raise ParameterError(f"{full_key} is given twice; leave one out")
            changes[full_key] = _plain(part)
    return changes


def _plain(value: Any) -> Any:
    """What YAML can hold, out of paths, ranges and NumPy's numbers."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, int | float) else str(value)
