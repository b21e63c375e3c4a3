"""Results that do not depend on the answers, kept so that each round need not compute them again."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from serve.utils.files import atomic

MAX_BYTES = 256 * 2**20
MAX_FILES = 2

Tensors = dict[str, Tensor]


class Memo:
    """`memo(function, *arguments)` is `function(*arguments)`, computed once for equal content.

    The function must draw no random numbers, and read nothing but its arguments: tensors and plain values.
    Memory holds the latest results up to MAX_BYTES, and `folder` the last MAX_FILES that were computed.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._results: dict[str, Tensors] = {}

    def __call__(self, function: Callable[..., Tensors], *arguments: object) -> Tensors:
        """The tensors are shared between callers, so do not change them in place."""
        key = _key(function, arguments)
        result = self._results.pop(key, None)
        if result is None:
            stored = self._read(key)
            # A fresh copy is laid out alike whether it was read or computed, so later sums round alike.
            device = next((part.device for part in arguments if isinstance(part, Tensor)), None)
            result = {
                name: part.to(device, copy=True).contiguous()
                for name, part in (stored or function(*arguments)).items()
            }
            if not stored:
                self._write(key, result)
        while self._results and sum(map(_size, [result, *self._results.values()])) > MAX_BYTES:
            del self._results[next(iter(self._results))]
        self._results[key] = result
        return result

    def _read(self, key: str) -> Tensors | None:
        if self._folder is not None:
            with suppress(OSError, SafetensorError):
                return load((self._folder / f"{key}.safetensors").read_bytes())
        return None

    def _write(self, key: str, result: Tensors) -> None:
        if self._folder is None:
            return
        with suppress(OSError):  # A full or read-only disk only costs time.
            older = sorted(self._folder.glob("[!.]*.safetensors"), key=lambda path: -path.stat().st_mtime_ns)
            for path in older[MAX_FILES - 1 :]:
                path.unlink()
            with atomic(self._folder / f"{key}.safetensors") as temporary:
                temporary.write_bytes(save(result))


def _size(result: Tensors) -> int:
    return sum(part.nbytes for part in result.values())


def _key(function: Callable[..., Tensors], arguments: tuple[object, ...]) -> str:
    """PyTorch's version, its threads and the processor are in it, since they can change the last bits."""
    platform = (torch.__version__, torch.get_num_threads(), torch.backends.cpu.get_cpu_capability())
    digest = hashlib.sha256(
        repr((function.__qualname__, _code(inspect.getfile(function)), platform)).encode()
    )
    for part in arguments:
        if isinstance(part, Tensor):
            digest.update(repr((part.shape, part.dtype, part.device)).encode())
            digest.update(part.detach().cpu().contiguous().numpy().data)
        else:
            digest.update(repr([part]).encode())
    return digest.hexdigest()[:32]


@cache
def _code(file: str) -> str:
    """A hash of the package that holds `file`, so that no result outlives the code that made it."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(file).parent.glob("*.py"))))).hexdigest()
