"""onnxruntime sessions on the device that was asked for."""

import ctypes
import sys
from pathlib import Path
from typing import Literal, get_args

import onnxruntime

from serve.errors import InputError, ParameterError
from serve.utils.cores import usable_cores

Device = Literal["auto", "cpu", "cuda"]

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"


def device_for_int8(device: Device) -> Device:
    """CUDA lacks the integer operators, and onnxruntime would silently run them on the CPU."""
    if device == "cuda":
        raise InputError("an int8 model runs on the CPU; use the device cpu, or set backbone.precision: fp32")
    return "cpu"


def open_session(
    graph: Path | bytes, device: Device = "auto", threads: int | None = None
) -> onnxruntime.InferenceSession:
    """A session on CUDA where it loads and is allowed, else on the CPU. `get_providers()[0]` says which.

    `threads` work on one run; by default, as many as this process has cores.
    """
    if device not in get_args(Device):
        raise ParameterError(f"the device is auto, cpu or cuda, and not {device!r}")
    providers: list[str | tuple[str, dict[str, int]]] = [CPU]
    # The GPU build lists CUDA even on a machine with no driver.
    if device != "cpu" and CUDA in onnxruntime.get_available_providers() and _has_driver():
        onnxruntime.preload_dlls()
        # TF32 would move scores by more than the export's tolerance.
        providers.insert(0, (CUDA, {"use_tf32": 0}))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Left to itself, onnxruntime counts the machine's cores and pins a thread to each.
    options.intra_op_num_threads = threads or usable_cores()
    # An idle thread that spins takes its core from the decoders and the other workers.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, providers=providers)
    if device == "cuda" and session.get_providers()[0] != CUDA:
        raise InputError(
            "CUDA was asked for, but onnxruntime could not load it. "
            "Check the NVIDIA driver and onnxruntime-gpu, or set the device to auto or cpu."
        )
    # Else a run that fails on CUDA would move the session to the CPU for good, while we report CUDA.
    session.disable_fallback()
    return session


def _has_driver() -> bool:
    """Load it as CUDA will. `ctypes.util.find_library` misses a driver that is only on LD_LIBRARY_PATH."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
