"""Images of any format as data URIs that every browser shows."""

import base64
import hashlib
import io
import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import ImageOps

from adapt.data.domains import Domain
from serve.inference.images import read_picture

TINY = 64
ENLARGED = 256


class Picture(NamedTuple):
    uri: str
    tiny: bool

    @property
    def jpeg(self) -> bytes:
        return base64.b64decode(self.uri.partition(",")[2])


def picture(domain: Domain, name: str, sha256: str, side: int) -> Picture | None:
    """The example as a JPEG within `side` pixels. None for features, or a file that is gone or changed."""
    if domain.kind == "features":
        return None
    try:
        data = domain.file_of(name).read_bytes()
    except OSError:
        return None
    # The same hash also means that `embed` has decoded these bytes.
    if hashlib.sha256(data).hexdigest() != sha256:
        return None
    image = read_picture(data, side * 3 // 4)  # The short side of a photo that is `side` long.
    if tiny := max(image.size) <= TINY:
        # A browser would enlarge it less smoothly, and JPEG's artefacts with it.
        image = ImageOps.contain(image, (ENLARGED, ENLARGED))
    image.thumbnail((side, side))
    image.save(jpeg := io.BytesIO(), "JPEG", quality=82, comment=b"")
    return Picture(f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}", tiny)


def kept_picture(domain: Domain, name: str, sha256: str, side: int, folder: Path) -> Picture | None:
    """`picture`, made once for each content and kept in `folder`. A deleted file is no longer shown."""
    path = folder / f"{sha256}-{side}.json"
    with suppress(OSError, ValueError):  # Half a file is not JSON, so it is made again.
        return Picture(*json.loads(path.read_bytes())) if domain.file_of(name).is_file() else None
    if made := picture(domain, name, sha256, side):
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(made))
    return made
