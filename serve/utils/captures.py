"""The folder of captured images. It has a subfolder for each share, and a file is named RANK-HASH.FORMAT."""

from pathlib import Path

SHARES = ("random", "informative")


def captured_images(share: Path) -> list[Path]:
    """Best first. Each has its answer beside it, in a .json file."""
    return sorted(path for path in share.glob("[0-9a-f]*-*") if path.suffix != ".json")
