"""Finds or downloads the data, and lists every example with a hash of its content."""

from adapt.config.params import Params
from adapt.data.inputs import read_inputs
from adapt.utils.console import say
from adapt.workspace.root import Workspace


def run(params: Params) -> None:
    workspace = Workspace()
    workspace.write_inputs(inputs := read_inputs(params.data, workspace.data_root))
    say(inputs.summary())
