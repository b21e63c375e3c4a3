"""A pretrained network as its publisher runs it, and the preprocessing that can be measured from it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image
from torch import Tensor, nn

from serve.errors import InputError


class Published(NamedTuple):
    network: nn.Module
    config: dict[str, Any]
    """What it takes to build the network again."""
    size: int
    pixels: Callable[[Image.Image], Tensor]
    """The publisher's processor, without its resizing and cropping: one image to 1×3×H×W."""
    features: Callable[[Tensor], Tensor]
    """The publisher's pooled features of such pixels."""
    reads_text: bool = False

    def normalisation(self, side: int) -> dict[str, Any]:
        """The channel order, mean and deviation that the processor applies, whatever its settings say."""
        black, white, red = (
            self.pixels(Image.new("RGB", (side, side), colour))[0, :, 0, 0].double()
            for colour in ("black", "white", "red")
        )

        def rounded(values: Tensor) -> list[float]:
            # Six digits undo float32's rounding, so that a stated 0.485 is measured as 0.485.
            return [float(f"{value:.6g}") for value in values.tolist()]

        return {
            "channels": "BGR" if red[0] == black[0] else "RGB",
            "mean": rounded(-black / (white - black)),
            "std": rounded(1 / (white - black)),
        }


def find_config(name: str, revision: str | None) -> tuple[dict[str, Any], str | None]:
    """A model's config.json, and the Hugging Face commit that holds it (None for a folder)."""
    from huggingface_hub import errors, hf_hub_download

    try:
        if Path(name).is_dir():
            return json.loads(Path(name, "config.json").read_bytes()), None
        file = Path(hf_hub_download(name, "config.json", revision=revision))
        return json.loads(file.read_bytes()), file.parent.name
    except errors.GatedRepoError:
        raise InputError(
            f"the backbone '{name}' is gated. Accept its terms on its Hugging Face page, "
            "then log in with `hf auth login` or set HF_TOKEN."
        ) from None
    except json.JSONDecodeError as error:
        raise InputError(f"the config.json of the backbone '{name}' is not valid JSON: {error}") from None
    except (OSError, ValueError):
        raise InputError(
            f"cannot find the backbone '{name}'{f' at revision {revision}' if revision else ''}. Give a "
            "Hugging Face name such as facebook/dinov2-small (its first use needs a connection, and a "
            "private one needs `hf auth login`), a folder with the same files, or small-cnn."
        ) from None
