import re
from pathlib import Path

import pytest

from adapt.benchmark import store
from adapt.benchmark.figures import FIGURES
from adapt.benchmark.peers import PEERS
from adapt.benchmark.runs import Run
from adapt.benchmark.store import Result, load_result, save_result
from adapt.benchmark.study import Row, Table, load_study, packaged_studies, plan, study_path
from adapt.benchmark.suites import SUITES
from adapt.benchmark.tables import page
from adapt.query import STRATEGIES
from serve.errors import InputError
from tests.helpers.studies import planned, small_run


def first_runs(*tables, **settings):
    (table,) = planned(*tables, **settings)[1]
    return [[cell.every_run()[0] for cell in cells] for _, cells in table.rows]


@pytest.mark.parametrize("name", packaged_studies())
def test_every_packaged_study_can_be_planned(name):
    assert all(cell.runs for table in plan(load_study(study_path(name)), None) for cell in table.rows[0][1])


def test_the_manual_names_every_key_suite_figure_and_peer():
    manual = (Path(__file__).parents[2] / "docs/benchmarks/README.md").read_text(encoding="utf-8")
    names = {*Table.model_fields, *Row.model_fields, *SUITES, *FIGURES, *PEERS}
    assert {name for name in names if f"`{name}`" not in manual} == set()


def test_a_row_beats_a_column_which_beats_the_table_and_the_study():
    table = {"budget": 2, "columns": [{}, {"budget": 3}], "rows": [{}, {"budget": 4}], "source_only": False}
    runs = first_runs(table, budget=1, rounds=7)
    assert [[run.budget for run in row] for row in runs] == [[2, 3], [4, 4]]
    assert {run.rounds for row in runs for run in row} == {7}


def test_source_only_is_added_without_the_tables_rule_or_budget():
    table = {"suite": "office31-open", "open_set": {"threshold": 0.9}, "strategy": "random", "rows": [{}]}
    (baseline,), (own,) = first_runs(table)
    assert (own.open_set.threshold, own.open_set.enabled, own.known) == (0.9, True, 10)
    assert baseline == first_runs({"suite": "office31-open", "budget": 0, "rows": [{}]})[0][0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"suite": "ofice31"}, "Did you mean 'office31'"),
        ({"budgte": 1}, "Did you mean 'budget'"),
        ({"tasks": "amazon->wbcam"}, "Did you mean 'amazon->webcam'"),
        ({"figures": ["hoss"]}, "Did you mean 'hos'"),
        ({"budget": 2.5}, "neither a share"),
        ({"seeds": 0}, "seeds"),
        ({"unknown_share": 0.5}, "no unknown classes"),
        ({"suite": "shfa", "finetune": True}, "needs a suite of images"),
        ({"rows": [{"options": {"nonsense": 1}}]}, "'nonsense' is not a parameter"),
        ({"rows": [{"strategy": "drop-query"}]}, "not a query strategy for auto"),
        ({"rows": [{"method": "logistic", "strategy": "lcal"}]}, "not a query strategy for logistic"),
        ({"rows": [{"method": "logistic", "open_set": {"threshold": 0.9}}]}, "has its own rule for unknown"),
        (
            {"open_set": {"known_loss": 0.1}, "rows": [{"open_set": {"threshold": 0.9}}]},
            "^table 1, row 'auto': the merged settings: open_set: `known_loss` sets .* empty$",
        ),
    ],
)
def test_a_mistake_is_named_before_anything_runs(table, message):
    with pytest.raises(InputError, match=message):
        planned({"rows": [{}]} | table)


def test_tasks_are_recognised_as_people_type_them():
    assert SUITES["office31"].tasks(["Amazon → Webcam", "tuning"]) == SUITES["office31"].groups["tuning"]


def test_stored_runs_keep_their_address():
    run = Run.of({"task": "amazon->dslr", "seed": 1, "protocol": "rest", "budget": 0.02})
    assert store._path(run).name == "929c9349162b3fde03a55de839645859.json"


def test_a_damaged_result_counts_as_missing():
    run = small_run()
    save_result(run, Result(figures={"headline": 1}))
    assert load_result(run).figures == {"headline": 1}
    store._path(run).write_text('{"run": {')
    assert load_result(run) is None


def test_a_page_sums_up_tasks_and_seeds():
    rows = [{"title": "a | <b>", "reference": {"figure": 91.3, "protocol": "paper"}}, {"budget": 0}]
    figures = ["headline", "gap", "unk"]
    table = {"suite": "caltech-decaf", "seeds": 2, "figures": figures, "per_task": True, "rows": rows}
    study, plans = planned(table | {"source_only": False})
    for run, value in zip(plans[0].rows[0][1][0].every_run(), [80, 84, 90, 90], strict=True):
        save_result(run, Result(figures={"headline": value, "gap": value - 85}))
    save_result(plans[0].rows[1][1][0].every_run()[0], Result(figures={"headline": 50}))
    lines = page(study, plans, "acclimate benchmark", {}).splitlines()
    assert r"| a \| \<b> | 86.0 ± 1.4 | -3.0 | – | 91.3 (paper) |" in lines
    assert r"| a \| \<b> | 82.0 ± 2.8 | 90.0 ± 0.0 |" in lines
    assert "| auto | not run | not run | not run |  |" in lines
    assert any(re.match(r"\| +\| Accuracy \| Worst gap", line) for line in lines)


@pytest.mark.parametrize(("method", "words"), [("spl-osda", "; no labels;"), ("sdm", "; 5% of the pool")])
def test_the_protocol_names_a_budget_only_if_a_row_takes_labels(method, words):
    study, plans = planned({"suite": "generated", "rows": [{"method": method}]})
    assert words in page(study, plans, "acclimate benchmark", {})


def test_each_fact_of_the_protocol_is_stated_once_at_the_widest_level():
    columns = [{"title": "Few", "budget": 4}, {"title": "Noisy", "wrong_answers": 0.1}]
    tables = {"rows": [{}], "columns": columns, "known": 3}, {"rows": [{}], "protocols": "held-out"}
    printed = page(*planned(*tables, suite="generated", seeds=1), "acclimate benchmark", {})
    assert "Every table: Generated data; seed 0." in printed and printed.count("Generated data") == 1
    assert (
        "Setting: 3 known classes. Scored on the rest of the pool. Few: 4 images labelled in 5 rounds. "
        "Noisy: 5% of the pool labelled in 5 rounds; `wrong_answers: 0.1`."
    ) in printed
    assert "Setting: closed set; 5% of the pool labelled in 5 rounds. Scored on held-out images." in printed


def test_the_strategies_study_holds_every_strategy():
    (table,) = load_study(study_path("strategies")).tables
    assert [row.strategy for row in table.rows] == list(STRATEGIES)
