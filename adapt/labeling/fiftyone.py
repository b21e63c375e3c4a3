"""The batch as a FiftyOneImageClassificationDataset, with the model's scores as attributes."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from adapt.labeling.pictures import Picture, attributes, file_name


def write(folder: Path, pictures: Iterable[Picture], answers: Sequence[str]) -> None:
    (folder / "data").mkdir()
    labels = {}
    for rank, picture in enumerate(pictures, 1):
        request, values = picture.request, attributes(picture.request)
        file = folder / "data" / file_name(request, rank)
        file.write_bytes(picture.jpeg)
        guess = {"label": request.guess, "confidence": round(request.confidence, 4), "attributes": values}
        labels[file.stem] = guess if "guess" in values else None
    (folder / "labels.json").write_text(json.dumps({"classes": list(answers), "labels": labels}, indent=2))
