"""One afternoon with a real Label Studio. The tests share it, and run in this order."""

import base64
import contextlib
import shutil
from pathlib import Path

import pytest

from adapt.data.labels import read_labels, write_labels
from adapt.workspace import layout
from adapt.workspace.run_record import RunRecord
from serve.errors import InputError
from tests.helpers.browser import browser  # noqa: F401
from tests.helpers.label_studio import USER, label_studio
from tests.helpers.labeling import gateway
from tests.helpers.servers import acclimate, serving
from tests.helpers.synthetic import write_pictures
from tests.helpers.workspaces import init

pytestmark = pytest.mark.slow

CLASSES = ["$price <b> & 猫", "007", "NA"]
TITLE = "Acclimate: work"


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    with label_studio(tmp_path_factory.mktemp("studio")) as running:
        yield running


@pytest.fixture(scope="module")
def personal_token(studio):
    return studio.call("POST", "token/").json()["token"]


@pytest.fixture(scope="module", autouse=True)
def workspace(tmp_path_factory):
    root = tmp_path_factory.mktemp("loop")
    write_pictures(root / "old", CLASSES, 8)
    write_pictures(root / "new", [*CLASSES, "key"], 8, shifted=True)
    options = ["--source", root / "old", "--target", root / "new", "--budget", 18, "--rounds", 2]
    options += ["--backbone", "small-cnn", "--set", "backbone.image_size=16", "--set", "query.audit=1"]
    made = init(root / "work", *options).build()
    with contextlib.chdir(made.root):
        yield made


def labels(command, studio, *options, token=None):
    acclimate("labels", command, "--url", studio.url, "--token", token or studio.legacy_token, *options)


def truth(name):
    folder = name.partition("/")[0]
    return folder if folder in CLASSES else "unknown"


def as_choice(name):
    return name.replace("$", "＄")


def choices(task):
    return [one["result"][0]["value"]["choices"][0] for one in task["predictions"]]


def test_push_sends_the_batch_in_order_and_once(studio, personal_token, monkeypatch):
    batch = RunRecord.load(layout.RUN).batch
    labels("push", studio)
    monkeypatch.setenv("LABEL_STUDIO_URL", studio.url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", personal_token)
    acclimate("labels", "push")
    project = studio.project(TITLE)
    tasks = studio.tasks(project)
    assert [task["data"]["acclimate_id"] for task in tasks] == [request.id for request in batch]
    assert len(tasks) == 9 and batch[0].kind == "audit"
    assert list(map(choices, tasks)) == [[], *([as_choice(request.guess)] for request in batch[1:])]
    # A score shows only if its version is the project's.
    assert [task["predictions_score"] for task in tasks[1:]] == pytest.approx(
        [one.certainty for one in batch[1:]]
    )


def test_a_wrong_token_is_named_and_not_repeated(studio):
    for token in ("f" * 40, "not.a.token"):
        with pytest.raises(InputError, match="refused the token") as refusal:
            labels("pull", studio, token=token)
        assert token not in str(refusal.value)


def test_a_person_sees_the_first_picture_and_every_class(studio, browser, tmp_path):  # noqa: F811
    project = studio.project(TITLE)
    first = studio.tasks(project)[0]
    with browser.new_context() as context:
        context.set_default_timeout(180_000)
        context.route(lambda url: not url.startswith(f"{studio.url}/"), lambda route: route.abort())
        page = context.new_page()
        page.goto(f"{studio.url}/user/login/")
        page.fill("#email", USER)
        page.fill("#password", studio.password)
        with page.expect_navigation():
            page.press("#password", "Enter")
        page.goto(f"{studio.url}/projects/{project['id']}/data?labeling=1")
        for name in (*CLASSES, "unknown", "skip"):
            page.locator(f'input[name="{as_choice(name)}"]').wait_for(state="attached")
        page.wait_for_function("() => [...document.images].some(image => image.naturalWidth === 256)")
        page.locator(f'input[name="{as_choice(truth(first["data"]["acclimate_id"]))}"]').check()
        page.screenshot(path=tmp_path / "labeling.png")
        with page.expect_response(lambda answer: f"/tasks/{first['id']}/annotations" in answer.url):
            page.get_by_role("button", name="Submit").first.click()


def test_pull_brings_back_a_half_answered_batch_and_then_the_rest(studio, personal_token):
    batch, tasks = RunRecord.load(layout.RUN).batch, studio.tasks(studio.project(TITLE))
    labels("pull", studio, token=personal_token)
    assert [(one.id, one.label, one.kind) for one in read_labels(layout.LABELS)] == [
        (batch[0].id, truth(batch[0].id), "audit")
    ]
    for task in tasks[1:-1]:
        studio.annotate(task, as_choice(truth(task["data"]["acclimate_id"])))
    studio.annotate(tasks[-1], None)
    labels("pull", studio)
    said = [*(truth(request.id) for request in batch[:-1]), "skip"]
    assert set(CLASSES) <= set(said)
    assert [(one.id, one.label, one.round, one.sha256) for one in read_labels(layout.LABELS)] == [
        (request.id, label, 1, request.sha256) for request, label in zip(batch, said, strict=True)
    ]


@pytest.mark.parametrize(("format", "suffix"), [("JSON", "json"), ("JSON_MIN", "json"), ("CSV", "csv")])
def test_its_exports_import_as_pull_does(studio, workspace, tmp_path, format, suffix):
    pulled = read_labels(layout.LABELS)
    path = f"projects/{studio.project(TITLE)['id']}/export"
    file = tmp_path / f"export.{suffix}"
    file.write_bytes(studio.call("GET", path, params={"exportType": format}).content)
    with contextlib.chdir(shutil.copytree(workspace.root, tmp_path / "copy")):
        write_labels(layout.LABELS, [])
        acclimate("labels", "import", file)
        # The flat formats drop a task that was skipped with the button.
        assert set(read_labels(layout.LABELS)) == set(pulled if format == "JSON" else pulled[:-1])


def test_retraining_fits_the_answers_and_the_next_push_adds_a_class(studio, workspace):
    before = workspace.version
    assert "adapt" in workspace.set("data.new_classes", ["key"]).repro()
    record = RunRecord.load(layout.RUN)
    assert {(one.id, one.label) for one in (*record.answers, *record.outdated)} == {
        (one.id, one.label) for one in read_labels(layout.LABELS)
    }
    assert workspace.version != before
    assert record.outdated and {one.sha256 for one in record.outdated} <= {one.sha256 for one in record.batch}
    labels("push", studio)
    project = studio.project(TITLE)
    tasks = studio.tasks(project)
    assert [task["data"]["sha256"] for task in tasks[9:]] == [one.sha256 for one in record.batch] != []
    assert all(task["predictions_score"] or task["data"]["kind"] == "audit" for task in tasks[9:])
    assert '<Choice value="key"' in project["label_config"]


def test_a_picture_that_is_asked_again_takes_its_new_answer(studio, workspace):
    tasks = studio.tasks(studio.project(TITLE))[9:]
    said = {task["data"]["sha256"]: task["data"]["acclimate_id"].partition("/")[0] for task in tasks}
    for task in tasks:
        studio.annotate(task, as_choice(said[task["data"]["sha256"]]))
    labels("pull", studio)
    assert said.items() <= {one.sha256: one.label for one in read_labels(layout.LABELS)}.items()
    workspace.repro()
    assert {request.round for request in RunRecord.load(layout.RUN).batch} == {2}


def test_the_ml_backend_predicts_with_the_served_model(studio, workspace, personal_token):
    quality = '<Choices name="quality" toName="image"><Choice value="sharp"/></Choices>'
    config = studio.project(TITLE)["label_config"].replace("<Choices", f"{quality}<Choices")
    project = studio.call("POST", "projects/", json={"title": "Uploads", "label_config": config}).json()
    target = workspace.root.parent / "new"
    files = [next((target / name).iterdir()) for name in CLASSES]
    imports = f"projects/{project['id']}/import"
    for name, content in (
        ("one.png", files[0].read_bytes()),
        ("cut.png", b"PNG"),
        ("two.png", files[1].read_bytes()),
    ):
        studio.call("POST", imports, files={"file": (name, content)})
    studio.call(
        "POST", imports, json=[{"image": f"data:;base64,{base64.b64encode(files[2].read_bytes()).decode()}"}]
    )

    variables = {"LABEL_STUDIO_URL": studio.url, "LABEL_STUDIO_API_KEY": personal_token}
    with serving(workspace.root) as server, gateway(workspace.root, server.port, **variables) as front:
        assert server.key
        backend = {
            "project": project["id"],
            "url": front.url,
            "title": "My model",
            "auth_method": "BASIC_AUTH",
        }
        studio.call("POST", "ml/", json=backend | {"basic_auth_user": "any", "basic_auth_pass": front.key})
        action = {"id": "retrieve_tasks_predictions", "project": project["id"]}
        for _ in range(2):  # The second adds nothing.
            everything = {"selectedItems": {"all": True, "excluded": []}}
            studio.call("POST", "dm/actions/", params=action, json=everything)
        served = [server.post("classify", content=file.read_bytes()).json() for file in files]
        labels("push", studio, "--project", "Uploads")
    tasks, pushed = studio.tasks(project)[:4], studio.tasks(project)[4:]
    assert choices(tasks.pop(1)) == []
    assert list(map(choices, tasks)) == [[as_choice(one["label"] or "unknown")] for one in served]
    scores = [task["predictions_score"] for task in tasks]
    assert scores == pytest.approx([one["certainty"] for one in served], abs=1e-4)
    assert pushed and all(task["predictions_score"] or task["data"]["kind"] == "audit" for task in pushed)
    guesses = [one for task in (*tasks, *pushed) for one in task["predictions"]]
    assert {(one["model_version"], one["result"][0]["from_name"]) for one in guesses} == {
        ("My model", "label")
    }
    assert studio.project("Uploads")["model_version"] == "My model"


def test_pull_takes_the_class_from_the_tag_that_lists_the_classes(studio):
    task = studio.tasks(studio.project("Uploads"))[-1]
    results = [
        {"from_name": tag, "to_name": "image", "type": "choices", "value": {"choices": [choice]}}
        for tag, choice in (("quality", "sharp"), ("label", "007"))
    ]
    studio.call("POST", f"tasks/{task['id']}/annotations/", json={"result": results})
    labels("pull", studio, "--project", "Uploads")
    assert {one.sha256: one.label for one in read_labels(layout.LABELS)}[task["data"]["sha256"]] == "007"


def test_no_token_is_left_in_the_workspace(studio, personal_token):
    for file in filter(Path.is_file, Path().rglob("*")):
        content = file.read_bytes()
        assert studio.legacy_token.encode() not in content and personal_token.encode() not in content, file
