import pytest

from adapt.config.editing import render_params
from adapt.config.params import DINOV2, LAYERS, SIGLIP, Params, load_params
from serve.errors import InputError

DATA = "data: {source: a, target: b}\n"


def load(tmp_path, content):
    (tmp_path / "params.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_params(tmp_path / "params.yaml")


def test_the_template_states_the_defaults():
    new = Params(data={"source": "a", "target": "b"}, backbone={"name": "auto"})
    assert render_params({"data.source": "a", "data.target": "b"})[1] == new


def test_a_file_as_people_type_it(tmp_path):
    text = (
        "\ufeffdata:\r\n  source: 2024\r\n  target: b\r\n  new_classes: no\r\nmethod:\r\n  name: SPL_OSDA\r\n"
    )
    params = load(tmp_path, text + "  options:\r\nopen_set:\r\nquery: {budget: 1e-2}\r\n")
    assert (params.data.source, params.data.new_classes) == ("2024", ["no"])
    assert (params.method.name, params.query.budget) == ("spl-osda", 0.01)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DATA + "qurey: {}", "Did you mean 'query'?"),
        (DATA + "query: {budget: five}", "query.budget: Input should be a valid number"),
        (DATA + "query: {budget: .nan}", "finite"),
        (DATA + "query: 5", "query: expected a group of keys"),
        (DATA + "query: {shots: 3}", "give `data.truth`"),
        (DATA + "open_set: {known_loss: 0.1, threshold: 0.5}", "sets the threshold itself"),
        (DATA + "seed: 1\nseed: 2", "duplicate key"),
        (DATA + "\tseed: 1", "not valid YAML"),
        (DATA + "version: 2\nnew_key: 1", "upgrade Acclimate"),
        ("data: {target: b}", "give `source`, `source_model`, or"),
        ("", "data: this is missing"),
        (DATA.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, content)
    assert message in str(refusal.value)


def test_a_key_without_its_group_gets_its_full_name():
    with pytest.raises(InputError, match=r"'query\.audit'"):
        Params.parse({"audit": 16}, "--set")


@pytest.mark.parametrize(
    ("backbone", "candidates"),
    [
        ({}, [DINOV2]),
        ({"name": DINOV2}, [DINOV2]),
        ({"name": "Auto"}, [SIGLIP, DINOV2, DINOV2 + LAYERS]),
        ({"name": "fast"}, [DINOV2, DINOV2 + LAYERS]),
        ({"name": "auto", "image_size": 112}, [DINOV2, DINOV2 + LAYERS]),
    ],
)
def test_a_stored_backbone_is_kept_and_only_auto_and_fast_choose(backbone, candidates):
    values = {"data": {"source": "old", "target": "new"}, "backbone": backbone}
    assert Params.parse(values, "params.yaml").candidates == candidates
