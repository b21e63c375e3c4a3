"""Workspaces that are ready for the embed stage, with a backbone of one matrix."""

import contextlib
import errno
import io
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from adapt.config.params import load_params
from adapt.data.embedded import Embedded
from adapt.stages import STAGES
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.inference.images import decode
from tests.helpers.files import write

SIDE = 8
ACCLIMATE = Path(sys.executable).parent / "acclimate"
DEADLINE = 600


def noise(number):
    """An image file of its own for each number, in a colour of its own."""
    random = np.random.default_rng(number)
    file = io.BytesIO()
    Image.fromarray((random.random((SIDE, SIDE, 3)) * random.integers(256, size=3)).astype(np.uint8)).save(
        file, "PNG"
    )
    return file.getvalue()


def write_noise(folder, numbers):
    for number in numbers:
        write(folder / f"{number:05}.png", noise(number))
    return folder


class Pool:
    """`target` has been listed and hashed, and nothing has been embedded."""

    def __init__(self, root, target, *, width=32, cluster=""):
        self.root = root
        self.graph = root / layout.BACKBONE / layout.BACKBONE_GRAPH
        self.weights = np.random.default_rng(0).normal(size=(SIDE * SIDE * 3, width)).astype(np.float32) / 255
        write(self.graph, _matrix_graph(self.weights))
        write_noise(root / "source/a", [90_000])
        write_noise(root / "source/b", [90_001])
        write(root / layout.PARAMS, f"cluster: {cluster}\ndata: {{source: source, target: '{target}'}}\n")
        self.run("pull")

    def run(self, stage):
        """In this process."""
        with contextlib.chdir(self.root):
            STAGES[stage](load_params(layout.PARAMS))
        return self

    def embedding(self, **options):
        """The stage, in a process of its own."""
        return acclimate("stage", "embed", cwd=self.root, **options)

    def listed(self, role="target"):
        with contextlib.chdir(self.root):
            return Workspace().manifest(role)

    def files_in_turn(self):
        """The target's files, in the order in which they are embedded."""
        domain = self.listed()
        return [domain.file(row) for row in np.argsort(domain.digests)]

    @property
    def embedded(self):
        return Embedded.load(self.root / layout.FEATURES / "target")

    def check(self, numbers):
        """The saved features are those of these images, as numpy computes them."""
        assert self.embedded.domain.ids == [f"{number:05}.png" for number in numbers]
        pixels = np.stack([decode(noise(number), SIDE).ravel() for number in numbers])
        np.testing.assert_allclose(self.embedded.features, pixels @ self.weights, atol=1e-4)


@contextlib.contextmanager
def acclimate(*arguments, **options):
    """The command's process. It is killed if it outlives the block."""
    with subprocess.Popen([ACCLIMATE, *arguments], stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, status=0):
    """What it said."""
    messages = process.communicate(timeout=DEADLINE)[1]
    assert process.returncode == status and "Traceback" not in messages, messages
    return messages


class Gate:
    """Puts a pipe in a file's place, so that a run stands still at that very image."""

    def __init__(self, file):
        self.file, self._contents = file, file.read_bytes()
        file.unlink()
        os.mkfifo(file)

    def wait_for(self, process):
        deadline = time.monotonic() + DEADLINE
        while process.poll() is None and time.monotonic() < deadline:
            try:
                self._pipe = os.open(self.file, os.O_WRONLY | os.O_NONBLOCK)
                return
            except OSError as error:
                assert error.errno == errno.ENXIO  # No reader yet.
                time.sleep(0.05)
        raise AssertionError(f"the run did not reach {self.file}: {finish(process)}")

    def open(self):
        """Put the file back, and give it to the reader if that still lives."""
        write(self.file.with_name(".whole"), self._contents).replace(self.file)
        with contextlib.suppress(BrokenPipeError):
            os.write(self._pipe, self._contents)
        os.close(self._pipe)


def _matrix_graph(weights):
    nodes = [
        helper.make_node("Cast", ["images"], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node("Flatten", ["pixels"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["features"]),
    ]
    graph = helper.make_graph(
        nodes,
        "matrix",
        [helper.make_tensor_value_info("images", TensorProto.UINT8, ["N", SIDE, SIDE, 3])],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["N", weights.shape[1]])],
        [numpy_helper.from_array(weights, "weights")],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    ).SerializeToString()
