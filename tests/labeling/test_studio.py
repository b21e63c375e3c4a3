"""`push` against what only Label Studio's paid editions do. tests/label_studio has the free one."""

import json

import pytest

from adapt.labeling import studio
from serve.errors import InputError
from tests.helpers.http_stub import stand_in
from tests.helpers.labeling import IDS, import_text, repro, set_params
from tests.helpers.servers import acclimate

CONFIG = """<View><Image name="image" value="$image"/>
<Choices name="quality" toName="image"><Choice value="sharp"/></Choices>
<Choices name="thing" toName="image"><Choice value="mug"/></Choices></View>"""


def push(monkeypatch, *states, tasks=()):
    """Each import goes through `states`. Returns the requests as (path under /api/projects/3/, body)."""
    monkeypatch.setattr(studio, "POLL_SECONDS", 0)
    monkeypatch.setattr(studio, "TASKS_AT_ONCE", 2)
    coming = []

    def answer(asked):
        project = {"id": 3, "title": "Things", "label_config": CONFIG, "model_version": "Live"}
        body = {"results": [project], "count": 1, "tasks": tasks, "total": 0, "live": [{"title": "Live"}]}
        if asked.path.endswith("/import"):
            coming[:], body = states, {"import": 9}
        elif "/imports/" in asked.path:
            body = {"status": coming.pop(0), "error": "the disk is full"}
        return 200, {"Content-Type": "application/json"}, json.dumps(body).encode()

    with stand_in(answer) as host:
        acclimate("labels", "push", "--url", host.url, "--token", "token", "--project", "3")
    return [(one.path.removeprefix("/api/projects/3/"), json.loads(one.body or "{}")) for one in host.asked]


def test_each_import_is_waited_for_before_the_next(waiting, monkeypatch):
    paths = [path for path, _ in push(monkeypatch, "created", "in_progress", "completed")]
    assert paths[paths.index("import") :] == ["import", *["imports/9/"] * 3] * 2


def test_a_failed_or_stuck_import_is_reported(waiting, monkeypatch):
    with pytest.raises(InputError, match="the disk is full"):
        push(monkeypatch, "in_progress", "failed")
    monkeypatch.setattr(studio, "IMPORT_SECONDS", -1)
    with pytest.raises(InputError, match="not finished import 9"):
        push(monkeypatch, "created")


def test_an_unknown_from_before_a_new_class_gets_one_new_task(waiting, monkeypatch):
    def sent(tasks):
        requests = push(monkeypatch, "completed", tasks=tasks)
        return [task for path, body in requests if path == "import" for task in body]

    old = [task | {"annotations": [{}]} for task in sent([])]
    import_text(f"id,label\n{IDS[1]},unknown\n")
    set_params(data__new_classes=["key"])
    repro([IDS[1], IDS[2]], round=2)
    (again,) = sent(old)
    assert again["data"]["acclimate_id"] == IDS[1] and again["data"]["offered"] != old[1]["data"]["offered"]
    assert not sent([*old, again])


def test_guesses_go_to_the_class_tag_under_the_live_models_version(waiting, monkeypatch):
    sent = dict(push(monkeypatch, "completed"))
    (prediction,) = sent["import"][0]["predictions"]
    assert (prediction["model_version"], prediction["result"][0]["from_name"]) == ("Live", "thing")
    quality, thing = sent[""]["label_config"].split('name="thing"')
    assert "猫" in thing and "猫" not in quality
