"""CVAT for images 1.1, out and in. An answer is a tag on the whole image."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from PIL import Image

from adapt.labeling.entries import Entry
from adapt.labeling.pictures import Picture, attributes, file_name
from adapt.utils.console import warn
from adapt.utils.names import first_few
from serve.errors import InputError

ANNOTATIONS = "annotations.xml"
MAX_XML_BYTES = 256 * 2**20

GUESS_TAG = "acclimate:guess"
"""The guess is no class tag, since an image that nobody looked at would then come back as answered."""

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write(folder: Path, pictures: Iterable[Picture], answers: Sequence[str]) -> None:
    """`images/` for a new task, `labels.json` for its label editor, and the guesses as annotations."""
    (folder / "images").mkdir()
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    declared = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for answer in (*answers, GUESS_TAG):
        SubElement(SubElement(declared, "label"), "name").text = answer
    keys: dict[str, object] = {}
    for frame, picture in enumerate(pictures):
        name, values, jpeg = file_name(picture.request, frame + 1), attributes(picture.request), picture.jpeg
        keys |= values
        (folder / "images" / name).write_bytes(jpeg)
        width, height = map(str, Image.open(io.BytesIO(jpeg)).size)
        image = SubElement(root, "image", id=str(frame), name=name, width=width, height=height)
        tag = SubElement(image, "tag", label=GUESS_TAG, source="auto")
        for key, value in values.items():
            SubElement(tag, "attribute", name=key).text = str(value)
    ElementTree.indent(root)
    text = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, "unicode"))
    (folder / ANNOTATIONS).write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n', encoding="utf-8")

    fields = [
        {"name": key, "input_type": "text", "mutable": False, "values": [""], "default_value": ""}
        for key in keys
    ]
    labels = [
        {"name": answer, "type": "tag", "attributes": fields if answer == GUESS_TAG else []}
        for answer in (*answers, GUESS_TAG)
    ]
    (folder / "labels.json").write_text(json.dumps(labels, indent=2, ensure_ascii=False), encoding="utf-8")


def read(path: Path) -> list[Entry]:
    try:
        root = ElementTree.fromstring(_xml(path).lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid XML ({error}); export it again") from None
    if root.tag != "annotations" or root.find("image") is None:
        raise InputError(f"{path} lists no images; export from CVAT in the format 'CVAT for images 1.1'")
    images = root.findall("image")
    # If the task holds `b/a.png`, it has kept the folders, and so `a.png` is a whole id.
    nested = {name.rpartition("/")[2] for image in images if "/" in (name := image.get("name", ""))}
    entries, untagged = [], []
    for image in images:
        name, place = image.get("name", ""), f"{path}, image {image.get('id')}"
        tags = (tag.get("label", "").strip() for tag in image.iterfind("tag"))
        labels = [label for label in tags if label not in ("", GUESS_TAG)]
        entries += [
            Entry(f"./{name}" if name in nested else name, label, place, from_tool=True) for label in labels
        ]
        if not labels and (shapes := {shape.tag for shape in image} - {"tag"}):
            untagged.append(f"{name} ({', '.join(sorted(shapes))})")
    if untagged:
        warn(
            f"{path}: left out images that have shapes but no tag to give their class: {first_few(untagged)}"
        )
    return entries


def _xml(path: Path) -> bytes:
    if path.suffix.lower() != ".zip":
        _check_size(path.stat().st_size, path)
        return path.read_bytes()
    try:
        with zipfile.ZipFile(path) as archive:
            found = [one for one in archive.infolist() if PurePosixPath(one.filename).name == ANNOTATIONS]
            if len(found) != 1:
                raise InputError(
                    f"{path} must hold one {ANNOTATIONS}, and has {len(found)}; "
                    "export from CVAT in the format 'CVAT for images 1.1'"
                )
            _check_size(found[0].file_size, path)
            return archive.read(found[0])
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{path} cannot be unpacked ({error}); export it again") from None


def _check_size(size: int, path: Path) -> None:
    if size > MAX_XML_BYTES:
        raise InputError(f"the XML in {path} is over {MAX_XML_BYTES // 2**20} MiB; export one job at a time")
