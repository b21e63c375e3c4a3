"""Finds or downloads the data, and lists every example with a hash of its content."""

from adapt.config import Params
from adapt.console import say
from adapt.inputs import read_inputs
from adapt.stages import handoff


def run(params: Params) -> None:
    inputs = read_inputs(params.data)
    handoff.write_inputs(inputs)
    say(inputs.summary())
