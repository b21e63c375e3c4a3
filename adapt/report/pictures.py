"""Images of any format as data URIs that every browser shows."""

import base64
import hashlib
import io
from dataclasses import dataclass

from PIL import Image

from adapt.data.domains import Domain
from serve.images import FORMATS, _as_rgb, _upright

TINY = 64
"""Up to this side a picture is shown enlarged, where JPEG's artefacts would show too."""


@dataclass(frozen=True)
class Picture:
    uri: str
    tiny: bool


def picture(domain: Domain, name: str, sha256: str, side: int) -> Picture | None:
    """The example within `side` × `side` pixels. None for features, and for a file that is gone or changed."""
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
        image = _as_rgb(_upright(file))
    image.thumbnail((side, side))
    image.info.clear()  # A colour profile or a comment can outweigh the pixels.
    tiny, encoded = max(image.size) <= TINY, io.BytesIO()
    kind = "png" if tiny else "jpeg"
    image.save(encoded, kind, quality=82)
    return Picture(data_uri(f"image/{kind}", encoded.getvalue()), tiny)


def data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
