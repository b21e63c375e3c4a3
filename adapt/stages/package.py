"""Packs the model for TorchServe."""

from adapt.config.params import Params
from adapt.export.archives import build_archives
from adapt.workspace import layout


def run(params: Params) -> None:
    build_archives(layout.MODEL, layout.CANDIDATE)
