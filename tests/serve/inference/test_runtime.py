import os
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnxruntime.capi.onnxruntime_pybind11_state import EPFail
from PIL import _imagingmath

from serve.errors import InputError
from serve.inference.runtime import CUDA, open_session

GRAPH = helper.make_model(
    helper.make_graph(
        [helper.make_node("Relu", ["x"], ["y"])],
        "relu",
        *([helper.make_tensor_value_info(name, TensorProto.FLOAT, [1])] for name in "xy"),
    ),
    opset_imports=[helper.make_opsetid("", 20)],
    ir_version=10,
).SerializeToString()


@pytest.mark.parametrize("has_driver", [False, True])
def test_cuda_that_cannot_load_is_an_error(monkeypatch, has_driver):
    if open_session(GRAPH).get_providers()[0] == CUDA:
        pytest.skip("CUDA loads here")
    monkeypatch.setattr("serve.inference.runtime._has_driver", lambda: has_driver)
    # What onnxruntime gives if CUDA fails. Some builds crash if they really try it with no driver.
    on_the_cpu = open_session(GRAPH, "cpu")
    monkeypatch.setattr("onnxruntime.InferenceSession", lambda *_, **__: on_the_cpu)
    with pytest.raises(InputError, match="CUDA was asked for"):
        open_session(GRAPH, "cuda")


def test_a_provider_that_fails_in_mid_run_is_not_swapped_for_the_cpu():
    session = open_session(GRAPH, "cpu")
    session._sess = Mock(wraps=session._sess, run=Mock(side_effect=EPFail("the GPU is gone")))
    with pytest.raises(EPFail):
        session.run(None, {"x": np.float32([1])})


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this driver")
def test_a_driver_is_found_on_the_library_path(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(_imagingmath.__file__)  # Any library that loads will do.
    code = "from serve.inference.runtime import _has_driver; assert _has_driver()"
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}, check=True
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has affinity")
def test_threads_follow_the_cores_that_the_process_may_use():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        sessions = [open_session(GRAPH, "cpu", threads) for threads in (None, 3)]
    finally:
        os.sched_setaffinity(0, cores)
    assert [session.get_session_options().intra_op_num_threads for session in sessions] == [1, 3]
