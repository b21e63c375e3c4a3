import os
import socket
import subprocess

import pytest

from tests.helpers.servers import ACCLIMATE, acclimate, free_port

pytestmark = pytest.mark.slow


def doctor(folder, *options, **variables):
    """The exit code, and each check's line."""
    if "PYTHONPATH" in variables and "PYTHONPATH" in os.environ:
        variables["PYTHONPATH"] += os.pathsep + os.environ["PYTHONPATH"]
    command = [ACCLIMATE, "doctor", *map(str, options)]
    result = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert "Traceback" not in result.stderr
    return result.returncode, result.stdout.splitlines()


def test_a_sound_machine(capsys):
    assert not acclimate("doctor", "--port", free_port(), "--device", "cpu")
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 4
    assert lines[2].endswith("CPUExecutionProvider")


def test_every_fault_is_reported_with_its_remedy(tmp_path):
    second_build = tmp_path / "onnxruntime_openvino-1.0.dist-info"
    second_build.mkdir()
    (second_build / "METADATA").write_text("Name: onnxruntime-openvino\nVersion: 1.0\n")
    (second_build / "top_level.txt").write_text("onnxruntime\n")
    variables = {"JAVA_HOME": str(tmp_path), "PYTHONPATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "-1"}
    port = free_port()
    with socket.create_server(("127.0.0.1", port + 1)):
        code, lines = doctor(tmp_path, "--port", port, "--device", "cuda", **variables)
    assert code == 1 and all(line.startswith("FAULT") for line in lines)
    java, builds, provider, ports = lines
    assert "install Java 17" in java
    assert "onnxruntime-openvino 1.0 overwrite each other; run `pip uninstall" in builds
    assert "NVIDIA driver" in provider
    assert f"port {port + 1} (management) is in use; free it" in ports


def test_an_onnxruntime_that_does_not_import(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("import onnxruntime.capi")
    code, lines = doctor(tmp_path, "--port", free_port(), PYTHONPATH=str(tmp_path))
    assert code == 1 and "does not import" in lines[2] and "pip uninstall" in lines[2]
    assert lines[3].startswith("ok")
