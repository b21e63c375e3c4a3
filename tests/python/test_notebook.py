from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import acclimate

NOTEBOOK = Path(__file__).parents[2] / "examples/digits.ipynb"


@pytest.mark.slow
def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    pages = [
        out.data.get("text/html", "")
        for cell in notebook.cells
        for out in cell.get("outputs", ())
        if "data" in out
    ]
    assert any(page.count("data:image/jpeg") == 16 for page in pages)
    assert any("<table" in page and "known_score" in page for page in pages)
    assert acclimate.load(tmp_path / "model.onnx").metadata.provenance["labels"] == 48
