"""Images of any format as data URIs that every browser shows."""

import base64
import hashlib
import io
from dataclasses import dataclass

from PIL import Image, ImageOps

from adapt.data.domains import Domain
from serve.inference.images import FORMATS, as_seen

TINY = 64
ENLARGED = 256


@dataclass(frozen=True)
class Picture:
    uri: str
    tiny: bool


def picture(domain: Domain, name: str, sha256: str, side: int) -> Picture | None:
    """The example as a JPEG within `side` pixels. None for features, or a file that is gone or changed."""
    if domain.kind == "features":
        return None
    try:
        data = (domain.path / name).read_bytes()
    except OSError:
        return None
    # The same hash also means that `embed` has decoded these bytes.
    if hashlib.sha256(data).hexdigest() != sha256:
        return None
    with Image.open(io.BytesIO(data), formats=FORMATS) as file:
        file.draft("RGB", (side, side))
        image = as_seen(file)
    if tiny := max(image.size) <= TINY:
        # A browser would enlarge it less smoothly, and JPEG's artefacts with it.
        image = ImageOps.contain(image, (ENLARGED, ENLARGED))
    image.thumbnail((side, side))
    image.save(jpeg := io.BytesIO(), "JPEG", quality=82, comment=b"")
    return Picture(data_uri("image/jpeg", jpeg.getvalue()), tiny)


def data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
