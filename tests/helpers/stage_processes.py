"""`acclimate stage` in a process that can be killed. It is forked from one that has imported everything."""

import multiprocessing
import os
import resource
import shutil
import signal
import sys
from pathlib import Path
from typing import NamedTuple

from adapt.cli import main
from adapt.config.params import read_yaml
from adapt.stages import STAGES
from adapt.training import steps as loop

FORKS = multiprocessing.get_context("forkserver")
LATE_IMPORTS = ["torchvision", "torch._dynamo", "torch.onnx._internal.exporter._compat"]
FORKS.set_forkserver_preload([__name__, *(f"adapt.stages.{name}" for name in STAGES), *LATE_IMPORTS])


class Outcome(NamedTuple):
    code: int
    output: str


def outputs(workspace, name):
    """What DVC deletes before it runs the stage."""
    stage = read_yaml((workspace.root / "dvc.yaml").read_text(), "dvc.yaml")["stages"][name]
    entries = [*stage["outs"], *stage.get("metrics", [])]
    options = [item for one in entries for item in ({one: {}} if isinstance(one, str) else one).items()]
    return [workspace.root / path for path, flags in options if not flags.get("persist")]


def run(workspace, name, fault=None):
    """As DVC runs it. `fault` is called in the new process first."""
    for path in outputs(workspace, name):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    reader, writer = FORKS.Pipe(duplex=False)
    process = FORKS.Process(target=_stage, args=(workspace.root, name, dict(os.environ), writer, fault))
    process.start()
    writer.close()
    with reader, open(reader.fileno(), closefd=False) as pipe:
        output = pipe.read()
    process.join()
    return Outcome(process.exitcode, output)


def full_disk(size):
    """No file can grow past `size` bytes."""
    # Python would keep a .pyc file that the limit has cut short.
    sys.dont_write_bytecode, os.environ["PYTHONDONTWRITEBYTECODE"] = True, "1"
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def kill_while_writing(size):
    """SIGKILL, in the middle of the first file that is larger than `size`."""
    signal.signal(signal.SIGXFSZ, lambda *_: signal.raise_signal(signal.SIGKILL))
    full_disk(size)


def kill_while_saving(name, count):
    """A checkpoint after every step, and SIGKILL when `count` have been kept in the file `name`."""

    def watch(event, arguments):
        nonlocal count
        if event == "os.rename" and Path(arguments[1]).name == name and (count := count - 1) < 0:
            signal.raise_signal(signal.SIGKILL)

    loop.SECONDS_BETWEEN_CHECKPOINTS = 0
    sys.addaudithook(watch)


def _stage(root, name, environment, pipe, fault):
    os.chdir(root)
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(pipe.fileno(), stream)
    if fault:
        fault()
    sys.argv = ["acclimate", "stage", name]
    main()
