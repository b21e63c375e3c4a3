"""Reading and adding to a graph."""

from itertools import starmap
from typing import Any

import numpy as np
from onnxscript import ir

MICROSOFT = "com.microsoft"
"""The domain of onnxruntime's own operators."""


def constant(value: ir.Value | None) -> Any:
    """The array of a weight, or None for a value that is computed."""
    return None if value is None or value.const_value is None else value.const_value.numpy()


def insert(before: ir.Node, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> ir.Value:
    """The output of a new node. An input that is an array becomes a weight."""
    graph = before.graph
    assert isinstance(graph, ir.Graph)
    number = graph.meta["inserted"] = graph.meta.get("inserted", 0) + 1
    name = f"{operator}_{number}"

    def as_value(position: int, given: Any) -> ir.Value | None:
        if given is None or isinstance(given, ir.Value):
            return given
        weight = ir.Value(name=f"{name}_{position}", const_value=ir.tensor(np.asarray(given)))
        graph.register_initializer(weight)
        return weight

    node = ir.node(operator, list(starmap(as_value, enumerate(inputs))), attributes, domain=domain)
    node.outputs[0].name = name
    graph.insert_before(before, node)
    return node.outputs[0]


def follower(value: ir.Value, operator: str) -> ir.Node | None:
    """The node that reads `value`, if it is the only one and is an `operator`."""
    readers = value.consumers()
    return readers[0] if len(readers) == 1 and readers[0].op_type == operator else None
