"""A Label Studio project's labeling interface: one image, and one list of choices about it."""

import unicodedata
from collections.abc import Iterable
from typing import Any
from xml.etree import ElementTree

from serve.errors import InputError

NEW_CONFIG = """<View>
  <Image name="image" value="$image" zoomControl="true"/>
  <Choices name="label" toName="image" choice="single-radio" showInline="true" required="true"/>
</View>"""


class LabelConfig:
    def __init__(self, xml: str = NEW_CONFIG) -> None:
        try:
            parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
            self._root = ElementTree.fromstring(xml, parser)
        except ElementTree.ParseError as error:
            raise InputError(f"the project's labeling interface is not valid XML ({error})") from None
        images = {image.get("name"): image.get("value", "") for image in self._root.iter("Image")}
        lists = [choices for choices in self._root.iter("Choices") if choices.get("toName") in images]
        if not lists:
            raise InputError(
                "the project's labeling interface needs an Image tag, and a Choices tag whose toName names it"
            )
        self._choices = lists[0]
        self.image_key = images[self._choices.get("toName")].removeprefix("$")
        """Where a task's data holds its image."""
        self._values = {
            _key(choice.get(name, "")): choice.get("alias") or choice.get("value", "")
            for name in ("value", "alias")
            for choice in self._choices.iter("Choice")
        }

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

    def prediction(self, name: str, confidence: float, model_version: str) -> dict[str, Any] | None:
        """None if the project has no such choice."""
        if _key(name) not in self._values:
            return None
        result = {
            "from_name": self._choices.get("name"),
            "to_name": self._choices.get("toName"),
            "type": "choices",
            "value": {"choices": [self._values[_key(name)]]},
        }
        return {"model_version": model_version, "score": confidence, "result": [result]}


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name.casefold()).split())
