import json
import zipfile

from adapt.export.archives import build_archives
from tests.helpers.tiny_model import write_tiny_model


def test_an_archive_holds_the_model_and_one_import(tmp_path, monkeypatch):
    model = write_tiny_model(tmp_path / "my, model.onnx", version="v7")
    # The archiver deletes $TMPDIR/<model name>, which may be someone's folder.
    bystander = tmp_path / "query" / "notes.txt"
    bystander.parent.mkdir()
    bystander.touch()
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PATH", "")

    archives = build_archives(model, tmp_path / "out")

    assert archives == sorted((tmp_path / "out").iterdir())
    assert [archive.name for archive in archives] == ["classify.mar", "query.mar"]
    assert bystander.exists()
    for archive in archives:
        with zipfile.ZipFile(archive) as contents:
            assert sorted(contents.namelist()) == ["MAR-INF/MANIFEST.json", "handler.py", "model.onnx"]
            assert contents.read("model.onnx") == model.read_bytes()
            assert contents.getinfo("model.onnx").compress_type == zipfile.ZIP_STORED
            # Archives that users already have import this name, so it can never change.
            assert (
                contents.read("handler.py").decode() == f"from serve.handlers.{archive.stem} import handle\n"
            )
            manifest = json.loads(contents.read("MAR-INF/MANIFEST.json"))["model"]
            assert (manifest["modelName"], manifest["modelVersion"]) == (archive.stem, "v7")
