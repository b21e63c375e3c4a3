"""CUDA's rules about where tensors live, enforced on a CPU, so that any machine finds a misplaced tensor."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = torch.device("mps")
"""Only a name here: tensors that are sent to it keep their values."""
CPU = torch.device("cpu")

ACROSS_DEVICES = (Tensor.copy_, Tensor.data.__set__, torch._has_compatible_shallow_copy_type)
INDEXING = (Tensor.__getitem__, Tensor.__setitem__, Tensor.index_put)


def is_there(tensor):
    return getattr(_memory(tensor), "is_there", False)


class SecondDevice(TorchFunctionMode):
    """An operation may not mix DEVICE's tensors with the CPU's, other than scalars and indices."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        leaves = tree_leaves((arguments, keywords))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        there = any(map(is_there, tensors))
        if function == Tensor.device.__get__:
            return DEVICE if there else CPU
        if function in (*ACROSS_DEVICES, torch._C._nn._parse_to):
            return function(*arguments, **keywords)
        assert not (there and function in (Tensor.numpy, Tensor.__array__)), "NumPy cannot read the device"

        if function in INDEXING:
            assert is_there(arguments[0]) or not there, "a tensor on the CPU is indexed from the device"
            tensors = [arguments[0], *(value for value in arguments[2:] if isinstance(value, Tensor))]
        if there:
            assert all(is_there(one) or not one.dim() for one in tensors), f"{function} mixes devices"

        named = [leaf for leaf in leaves if isinstance(leaf, torch.device)]
        target = named[0] == DEVICE if named else there and function is not Tensor.cpu
        arguments, keywords = tree_map(_on_the_cpu, (arguments, keywords)) if named else (arguments, keywords)
        result = function(*arguments, **keywords)
        if function in (Tensor.to, Tensor.cpu) and target != there:
            result = result.clone()
        for leaf in tree_leaves(result):
            if isinstance(leaf, Tensor):
                _memory(leaf).is_there = target
        return result


def _memory(tensor):
    return tensor if tensor.is_sparse else tensor.untyped_storage()


def _on_the_cpu(value):
    return CPU if isinstance(value, torch.device) else value
