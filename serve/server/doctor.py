"""What serving needs of this machine. A check returns what it found, or raises with the remedy."""

from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Literal

from serve.errors import InputError
from serve.server import preflight
from serve.server.files import running, server_folder

PROBE = '<ir_version: 8, opset_import: ["" : 17]> probe (float[1] x) => (float[1] y) { y = Neg(x) }'
REINSTALL = (
    "run `pip uninstall -y {builds}`, then `pip install onnxruntime-gpu` (it runs on a CPU too) or, "
    "where that has no wheel, `pip install onnxruntime`"
)


def java() -> str:
    return f"version {preflight.check_java()}"


def onnxruntime_builds() -> str:
    """The builds own one folder, so the second overwrites parts of the first, and pip sees nothing wrong."""
    builds = sorted(set(packages_distributions().get("onnxruntime", ())))
    found = " and ".join(f"{build} {version(build)}" for build in builds)
    if len(builds) != 1:
        problem = f"{found} overwrite each other" if builds else "it is not installed"
        raise InputError(f"{problem}; {REINSTALL.format(builds=' '.join(builds) or 'onnxruntime')}")
    return found


def provider(device: Literal["auto", "cpu", "cuda"]) -> str:
    """Opens a session, since the GPU build lists CUDA whether or not it can load it."""
    from onnx.parser import parse_model

    try:
        from serve.inference.runtime import CPU, open_session
    except (ImportError, AttributeError) as error:  # What is left once one of two builds is removed.
        remedy = REINSTALL.format(builds="onnxruntime onnxruntime-gpu")
        raise InputError(f"onnxruntime does not import ({error}); {remedy}") from None
    found: str = open_session(parse_model(PROBE).SerializeToString(), device).get_providers()[0]
    if found == CPU and device == "auto":
        return f"{found}. CUDA did not load, which is a fault only with --device cuda"
    return found


def ports(first: int, host: str, state: Path) -> str:
    if server_folder(state, first) in running(state):
        return f"{first} to {first + 2} are held by this workspace's server"
    preflight.check_ports(first, preflight.checked_host(host, keyless=False, allow_keyless=False))
    return f"{first} to {first + 2} are free"
