import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def imported_by(code):
    script = f"{code}\nimport sys\nprint(*{{name.partition('.')[0] for name in sys.modules}})"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_serve_imports_neither_torch_nor_adapt():
    packages = imported_by(
        "import importlib, pkgutil, serve\n"
        "for module in pkgutil.walk_packages(serve.__path__, 'serve.'): importlib.import_module(module.name)"
    )
    assert {"onnxruntime", "httpx", "ts"} <= packages
    assert not {"torch", "adapt"} & packages


def test_packaging_does_not_import_torch():
    assert "torch" not in imported_by("import adapt.export.archives")
