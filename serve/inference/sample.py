"""The input with which a server is tried out."""

import io
import json

from PIL import Image

from serve.inference.metadata import Metadata


def sample_body(metadata: Metadata) -> bytes:
    """A request that `classify` accepts."""
    if metadata.input == "features":
        return json.dumps({"features": [1.0] * metadata.input_size}).encode()
    return sample_image()


def sample_image() -> bytes:
    file = io.BytesIO()
    Image.radial_gradient("L").save(file, "PNG")
    return file.getvalue()
