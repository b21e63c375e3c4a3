"""Packs the model for TorchServe."""

from adapt import layout
from adapt.config import Params
from adapt.export.archives import build_archives


def run(params: Params) -> None:
    build_archives(layout.MODEL, layout.CANDIDATE)
