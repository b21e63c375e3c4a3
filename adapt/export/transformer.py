"""Rewrites that make a vision transformer's graph cheaper and leave its answer as it is."""

from functools import cache
from typing import Any

import numpy as np
from onnxscript import ir, optimizer
from onnxscript.rewriter import pattern

from adapt.export.editing import MICROSOFT, constant, insert

TOKEN_WISE = {"Add", "Mul", "Gelu", "LayerNormalization"}


def unpack_weights(model: ir.Model) -> None:
    """PyTorch's own attention cuts its three matrices out of one, which hides that they are weights."""
    for node in list(model.graph):
        if node.op_type == "Split" and len(node.inputs) == 2 and constant(node.inputs[0]) is not None:
            packed, sizes = map(constant, node.inputs)
            parts = np.split(packed, sizes.cumsum()[:-1], node.attributes.get_int("axis", 0))
            for value, part in zip(node.outputs, parts, strict=True):
                value.replace_all_uses_with(insert(node, "Identity", part))
    optimizer.remove_unused_nodes(model)
    optimizer.fold_constants(model, should_fold=lambda node: node.op_type in ("Identity", "Transpose"))


def fuse_attention(model: ir.Model) -> None:
    """One kernel for each unmasked self-attention, written as the transformers library writes it."""
    pattern.RewriteRule(_attention, _fused_attention, _is_plain, remove_nodes=False).apply_to_model(model)
    optimizer.remove_unused_nodes(model)


def drop_unread_tokens(model: ir.Model) -> None:
    """Where the features are the first token, compute only that one from the last attention on."""
    pick = model.graph.outputs[0].producer()
    attentions = [node for node in model.graph if node.op_type == "MultiHeadAttention"]
    if not attentions or pick is None or not _picks_first_token(pick):
        return
    behind_keys_and_values = _ancestors(attentions[-1].inputs[1:])

    @cache
    def narrowed(value: ir.Value) -> ir.Value:
        node = value.producer()
        if node is None or value in behind_keys_and_values or not _is_token_wise(node):
            return insert(pick, "Gather", value, np.zeros(1, np.int64), axis=1)
        inputs = [narrowed(part) if part in _token_inputs(node) else part for part in node.inputs]
        return insert(pick, node.op_type, *inputs, domain=node.domain, **node.attributes)

    pick.replace_input_with(0, narrowed(pick.inputs[0]))
    optimizer.remove_unused_nodes(model)


def _attention(op: Any, query: Any, key: Any, value: Any, heads: Any, scale: Any) -> Any:
    def split(tokens: Any, order: list[int]) -> Any:
        return op.Transpose(op.Reshape(tokens, heads), perm=order)

    scores = op.Mul(op.MatMul(split(query, [0, 2, 1, 3]), split(key, [0, 2, 3, 1])), scale)
    mask = op.Where(
        op.Expand(pattern.Var("visible"), pattern.ANY_VALUE), pattern.Var("offset"), pattern.ANY_VALUE
    )
    weights = op.Softmax(pattern.OrValue([op.Add(scores, mask), scores]), axis=-1)
    mixed = op.Transpose(op.MatMul(weights, split(value, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
    return op.Reshape(mixed, pattern.ANY_VALUE, _outputs=["joined"])


def _is_plain(
    context: Any,
    query: ir.Value,
    heads: ir.Value,
    scale: ir.Value,
    joined: ir.Value,
    visible: ir.Value | None = None,
    offset: ir.Value | None = None,
    **_: Any,
) -> bool:
    unmasked = visible is None or (np.all(constant(visible)) and np.all(constant(offset) == 0))
    return bool(
        unmasked
        and _are_tokens(query)
        and joined.shape == query.shape
        and constant(heads) is not None
        and constant(scale) is not None
    )


def _fused_attention(op: Any, query: Any, key: Any, value: Any, heads: Any, scale: Any, **_: Any) -> Any:
    count = query.shape[2] // int(constant(heads)[3])
    return op.MultiHeadAttention(
        query, key, value, num_heads=count, scale=constant(scale).item(), _domain=MICROSOFT
    )


def _are_tokens(value: ir.Value | None) -> bool:
    return value is not None and value.shape is not None and len(value.shape) == 3


def _picks_first_token(node: ir.Node) -> bool:
    along_tokens = node.op_type == "Gather" and node.attributes.get_int("axis") == 1
    return along_tokens and _are_tokens(node.inputs[0]) and np.array_equal(constant(node.inputs[1]), 0)


def _token_inputs(node: ir.Node) -> list[ir.Value | None]:
    if node.op_type == "MultiHeadAttention":
        return [node.inputs[0]]
    return [value for value in node.inputs if _are_tokens(value)]


def _is_token_wise(node: ir.Node) -> bool:
    """Whether each token of the output comes from the same token of `_token_inputs`."""
    if node.op_type == "MatMul":
        return np.ndim(constant(node.inputs[1])) == 2
    others = (value for value in node.inputs if not _are_tokens(value))
    return node.op_type == "MultiHeadAttention" or (
        node.op_type in TOKEN_WISE
        and all(value and value.shape is not None and len(value.shape) < 2 for value in others)
    )


def _ancestors(values: Any) -> set[ir.Value]:
    found, waiting = set(), list(values)
    while waiting:
        if (value := waiting.pop()) is not None and value not in found:
            found.add(value)
            waiting += node.inputs if (node := value.producer()) else []
    return found
