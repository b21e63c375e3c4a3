"""A Label Studio project: its labeling interface, and the version under which it shows predictions."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from serve.errors import InputError

NEW_CONFIG = """<View>
  <Image name="image" value="$image" zoomControl="true"/>
  <Choices name="label" toName="image" choice="single-radio" showInline="true" required="true"/>
</View>"""

MODEL_VERSION = "acclimate"
LIVE_MODELS = "model-versions/?extended=true&include_live_models=true"
"""Under a project's address. Unlike `api/ml`, it lists the ML backends without calling each of them."""


def shown_version(project: dict[str, Any], models: dict[str, Any]) -> str:
    """Label Studio shows only the scores of the project's version, which may be an ML backend's title."""
    titles = [backend["title"] for backend in models["live"] or ()]
    return project["model_version"] if project["model_version"] in titles else MODEL_VERSION


def class_tag(lists: Mapping[str, Iterable[str]], classes: Iterable[str]) -> str:
    """The name of the Choices tag that offers the most classes. The name `label` breaks a tie."""
    known = set(map(_key, classes)) - {"unknown", "skip"}  # Any question may offer those two.
    ranks = {name: (len(known & set(map(_key, values))), name == "label") for name, values in lists.items()}
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1:
        raise InputError(
            f"the Choices tags {' and '.join(map(repr, best))} could each hold the class; "
            "list the classes in one of them, or name it `label`"
        )
    return best[0]


class LabelConfig:
    """An image, and the list of choices that gives its class."""

    def __init__(self, xml: str = NEW_CONFIG, classes: Iterable[str] = ()) -> None:
        self._root, images, lists = _parse(xml)
        self.tag = class_tag({name: _values(tag) for name, tag in lists.items()}, classes)
        self._choices = lists[self.tag]
        self._values = _values(self._choices)
        self.image_key = images[self._choices.attrib["toName"]]
        """Where a task's data holds its image."""

    def add(self, names: Iterable[str]) -> bool:
        """Add the choices that it lacks, and say whether there were any. None is ever removed."""
        missing = [name for name in names if _key(name) not in self._values]
        for name in missing:
            # Label Studio reads $word as a variable. The full-width sign folds back to $ on import.
            self._values[_key(name)] = name.replace("$", "＄")
            ElementTree.SubElement(self._choices, "Choice", value=self._values[_key(name)])
        return bool(missing)

    def xml(self) -> str:
        ElementTree.indent(self._root)
        return ElementTree.tostring(self._root, "unicode")

    def prediction(self, name: str, score: float, model_version: str) -> dict[str, Any] | None:
        """None if the project has no such choice."""
        if _key(name) not in self._values:
            return None
        result = {
            "from_name": self.tag,
            "to_name": self._choices.get("toName"),
            "type": "choices",
            "value": {"choices": [self._values[_key(name)]]},
        }
        return {"model_version": model_version, "score": score, "result": [result]}


def first_image_key(xml: str) -> str:
    _, images, lists = _parse(xml)
    return images[next(iter(lists.values())).attrib["toName"]]


def _parse(xml: str) -> tuple[Element, dict[str, str], dict[str, Element]]:
    """The interface, then by their names the Image tags' data keys and the Choices tags about them."""
    try:
        parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
        root = ElementTree.fromstring(xml, parser)
    except ElementTree.ParseError as error:
        raise InputError(f"the project's labeling interface is not valid XML ({error})") from None
    images = {tag.get("name", ""): tag.get("value", "").removeprefix("$") for tag in root.iter("Image")}
    lists = {tag.get("name", ""): tag for tag in root.iter("Choices") if tag.get("toName") in images}
    if not lists:
        raise InputError(
            "the project's labeling interface needs an Image tag, and a Choices tag whose toName names it"
        )
    return root, images, lists


def _values(tag: Element) -> dict[str, str]:
    """From each choice's value and alias to what an annotation holds for it."""
    return {
        _key(choice.get(name, "")): choice.get("alias") or choice.get("value", "")
        for name in ("value", "alias")
        for choice in tag.iter("Choice")
    }


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name.casefold()).split())
