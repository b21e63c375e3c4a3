"""The alert rules, under the real promtool."""

import json
import shutil
import subprocess
from importlib.resources import files

import pytest

from adapt.config.params import read_yaml
from serve.inference.drift import ALARM

RULES = files("serve.server") / "alerts.yml"
CALM = {
    "up": "1x300",
    "Requests5XX": "0x300",
    "ts_inference_requests_total": "0+100x300",
    "acclimate_drift": f"{ALARM}x300",
    "acclimate_classified_total": "0+100x300",
    "acclimate_expected_errors_total": "0+10x300",
    "acclimate_unknown_total": "0+34x300",
}
TROUBLES = {
    "AcclimateDown": {"up": "1x200 0x99"},
    "AcclimateFailing": {"Requests5XX": "0x200 0+5x99"},
    "AcclimateDrift": {"acclimate_drift": f"0x200 {1.1 * ALARM}x99"},
    "AcclimateLessCertain": {"acclimate_expected_errors_total": "0+10x219 2200+25x80"},
    "AcclimateMoreUnknown": {"acclimate_unknown_total": "0+34x219 7480+49x80"},
}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("promtool"), reason="there is no `promtool` on PATH")
def test_each_trouble_rings_its_own_alert_and_no_other(tmp_path):
    assert {rule["alert"] for rule in read_yaml(RULES.read_text(), "")["groups"][0]["rules"]} == set(TROUBLES)
    tests = [
        {
            "interval": "1m",
            "input_series": [
                {"series": f'{name}{{job="acclimate",instance="a"}}', "values": values}
                for name, values in (CALM | changes).items()
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "299m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
                }
            ],
        }
        for alert, changes in {None: {}, **TROUBLES}.items()
    ]
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    for command in (["check", "rules", RULES], ["test", "rules", tmp_path / "test.yml"]):
        result = subprocess.run(["promtool", *command], capture_output=True, text=True)
        assert not result.returncode, result.stdout + result.stderr
