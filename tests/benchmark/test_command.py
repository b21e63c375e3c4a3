import json

import pytest
from PIL import Image
from typer.testing import CliRunner

from adapt.benchmark import runner
from adapt.cli import app
from serve.errors import InputError
from tests.helpers.studies import SMALL

STUDY = SMALL | {"tasks": "plain->near", "seeds": 1, "budget": 4, "rounds": 1}


def benchmark(*arguments):
    return CliRunner().invoke(app, ["benchmark", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture
def study(tmp_path):
    rows = [{"title": "$1$", "strategy": "random"}, {"strategy": "margin"}]
    (tmp_path / "mine.yaml").write_text(json.dumps(STUDY | {"tables": [{"rows": rows, "plot": True}]}))
    return tmp_path / "mine.yaml"


@pytest.mark.slow
def test_a_benchmark_resumes_reruns_and_writes_its_page(study, tmp_path, monkeypatch):
    done, carry_out = [], runner.carry_out

    def interrupted_once(run, *rest):
        done.append(run.strategy)
        if len(done) == 3:
            raise RuntimeError("interrupted")
        return carry_out(run, *rest)

    monkeypatch.setattr(runner, "carry_out", interrupted_once)
    with pytest.raises(RuntimeError, match="interrupted"):
        benchmark(study)
    assert benchmark(study, "--stored-only").count("not run") == 1

    benchmark(study, "--output", tmp_path / "out", "--data", tmp_path)
    assert done == [None, "random", "margin", "margin"]
    page = (tmp_path / "out/mine.md").read_text(encoding="utf-8")
    assert "`acclimate benchmark mine.yaml --data DIR`" in page
    assert "not run" not in page
    assert str(tmp_path) not in page
    assert "mine-1.png" in page
    assert Image.open(tmp_path / "out/mine-1.png").format == "PNG"

    benchmark(study, "--rerun", "source-only")
    assert done[4:] == [None]

    # The same runs, asked for without a study, are found in the store.
    settings = [f"--set={key}={json.dumps(value)}" for key, value in STUDY.items() if key != "suite"]
    printed = benchmark("--suite", "generated", "--strategy", "random", "--strategy", "margin", *settings)
    assert len(done) == 5
    assert next(line for line in page.splitlines() if line.startswith("| auto + margin")) in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a study"),
        (["exampel"], "Did you mean 'example'"),
        (["absent.yaml"], "does not exist"),
        (["example", "--seeds", "1"], "holds its own settings"),
        (["example", "--rerun", "../auto"], "not a method"),
        (["example", "--rerun", "auto", "--stored-only"], "only one"),
        (["--suite", "digits", "--set", "budget"], "KEY=VALUE"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        benchmark(*arguments)
