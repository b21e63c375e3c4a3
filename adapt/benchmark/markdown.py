"""What the benchmarks' pages share."""

import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import onnxruntime
import psutil

from serve.inference.runtime import usable_cores

VECTOR_FLAGS = ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    name = re.search(r"model name\s*: (.+)", cpuinfo)
    flags = ", ".join(flag for flag in VECTOR_FLAGS if flag in cpuinfo.split())
    processor = (name[1] if name else platform.machine()) + (f" ({flags})" if flags else "")
    return (
        f"{usable_cores()} cores of {processor}, "
        f"with {psutil.virtual_memory().total / 2**30:.0f} GiB, onnxruntime {onnxruntime.__version__}, "
        f"PyTorch {version('torch')} and TorchServe {version('torchserve')}"
    )
