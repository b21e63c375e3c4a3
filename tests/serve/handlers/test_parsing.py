import base64
import json
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serve.errors import InputError
from serve.handlers.engine import Engine
from serve.handlers.parsing import parse_classify, parse_input, parse_query, read_body
from serve.handlers.query import Select
from serve.handlers.schemas import (
    MAX_ID_LENGTH,
    MAX_ITEMS,
    MAX_JSON_DEPTH,
    MAX_JSON_PARTS,
    MAX_JSON_VALUES,
    Refusal,
)
from serve.inference.model import Model
from tests.helpers.requests import ENCODED, PHOTO, anything, item, text
from tests.helpers.tiny_model import write_tiny_model

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=120)


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    route = Select(
        Engine(write_tiny_model(tmp_path_factory.mktemp("query") / "m.onnx", "features"), "cpu", 2)
    )
    return lambda items, **options: route.answer([json.dumps({"items": items, **options}).encode()])[0]


def assert_can_be_sent(error):
    assert 0 < len(Refusal(error=str(error)).model_dump_json()) < 500


@pytest.mark.slow
@seeded
@given(body=st.binary(max_size=30) | item.map(lambda value: json.dumps(value).encode()))
def test_any_body_gives_an_input_or_a_short_refusal(image_model, feature_model, body):
    for model, shape in ((image_model, (8, 8, 3)), (feature_model, (3,))):
        try:
            parsed = parse_classify(body, model)
        except InputError as error:
            assert_can_be_sent(error)
        else:
            assert parsed.shape == shape and np.isfinite(parsed).all()


@seeded
@given(value=anything | st.dictionaries(st.sampled_from(["items", "select"]) | text, anything | st.just([])))
def test_any_json_gives_a_query_or_a_short_refusal(value):
    try:
        assert parse_query(json.dumps(value).encode()).select >= 0
    except InputError as error:
        assert_can_be_sent(error)


@pytest.mark.slow
@seeded
@given(neighbours=st.lists(item, max_size=4), select=st.integers(0, 6))
def test_no_neighbour_changes_a_good_item(ask, neighbours, select):
    good = {"id": "the good one", "features": [0, 1, 0]}
    answer = ask([*neighbours, good], select=select)
    assert len(answer.items) == len(neighbours) + 1
    assert answer.items[-1] == ask([good]).items[0]
    scored = [one for one in json.loads(answer.model_dump_json())["items"] if "error" not in one]
    assert not any("server failed" in getattr(one, "error", "") for one in answer.items)
    assert all(0 <= one["query_score"] <= 1 for one in scored)
    assert len(set(answer.selected)) == len(answer.selected) <= select
    assert set(answer.selected) <= {one["id"] for one in scored}


@seeded
@given(position=st.integers(0, len(PHOTO)), patch=st.binary(max_size=4), cut=st.booleans())
def test_a_damaged_photo_gives_pixels_or_a_refusal(image_model, position, patch, cut):
    damaged = PHOTO[:position] + patch + (b"" if cut else PHOTO[position + len(patch) :])
    with suppress(InputError):
        assert parse_classify(damaged, image_model).shape == (8, 8, 3)


@pytest.mark.parametrize(
    "written",
    [
        f"data:image/jpeg;base64,{ENCODED}",
        base64.encodebytes(PHOTO).decode(),
        base64.encodebytes(PHOTO).decode().replace("\n", "\r\n"),
        base64.urlsafe_b64encode(PHOTO).decode().rstrip("="),
    ],
    ids=["data URL", "wrapped", "wrapped with CRLF", "URL-safe and unpadded"],
)
def test_base64_as_tools_write_it(image_model, written):
    assert np.array_equal(parse_input({"image": written}, image_model), image_model.image_input(PHOTO))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_editors_save_it(feature_model, encoding):
    body = '\r\n {"features": [1, 2.5, 3e0]}\r\n'.encode(encoding)
    assert parse_classify(body, feature_model).tolist() == [1, 2.5, 3]


def test_named_features_are_matched_by_name(tmp_path):
    model = Model(write_tiny_model(tmp_path / "m.onnx", "features", columns="bgr"), "cpu")
    assert parse_classify(b'{"features": {"r": 3, "b": 1, "g": 2}}', model).tolist() == [1, 2, 3]
    assert parse_classify(b'{"features": [1, 2, 3]}', model).tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="missing: 'g'; extra: 'y'"):
        parse_classify(b'{"features": {"r": 3, "b": 1, "y": 2}}', model)


@pytest.mark.parametrize("decoded", [{"features": [1]}, '{"features": [1]}'])
def test_a_body_that_torchserve_decoded_first(decoded):
    assert read_body({"body": decoded}, "") == b'{"features": [1]}'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"features": [1, 2, 3}', "or valid JSON.*delimiter"),
        (b"%PDF-1.7 \xe2\xe3", "not an image in a supported format"),
        (b"7", "expected a JSON object"),
        (b'{"features": {"a": 1, "b": 2, "c": 3}}', "have no names"),
        (b'{"features": {"a": "1"}}', "'features.a'.*number"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[1, 2, 3]", "expected a JSON object"),
        (b'{"feature": [1, 2, 3]}', 'exactly one of "image" and "features"'),
        (b'{"features": [1, 2, 3], "image": ""}', "exactly one"),
        (b'{"features": [1, null, 3]}', "'features.1'.*number"),
        (b'{"features": [1, true, 3]}', "'features.1'.*number"),
        (b'{"features": [1, NaN, 3]}', "feature 1 is NaN"),
        (b'{"image": "photos/mug.jpg"}', "not base64"),
        (b'{"image": "https://example.invalid/mug.jpg"}', "fetches no URLs"),
        (PHOTO, 'takes features.*"features"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(feature_model, body, message):
    with pytest.raises(InputError, match=message):
        parse_classify(body, feature_model)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({}, "'items'.*required"),
        ({"items": [], "selct": 3}, "'selct'"),
        ({"items": [], "select": -1}, "'select'"),
        ({"items": [], "select": 0.5}, "'select'"),
        ({"items": [{}] * (MAX_ITEMS + 1)}, "split the query"),
    ],
)
def test_refuses_a_malformed_query(query, message):
    with pytest.raises(InputError, match=message):
        parse_query(json.dumps(query).encode())


def test_nesting_is_limited_and_brackets_in_text_are_not_nesting(feature_model):
    def nested(levels):
        inner = "[" * (levels - 1) + json.dumps("[" * 100) + "]" * (levels - 1)
        return f'{{"features": [1, 2, 3], "notes": {inner}}}'.encode()

    assert parse_classify(nested(MAX_JSON_DEPTH), feature_model).tolist() == [1, 2, 3]
    with pytest.raises(InputError, match=f"past {MAX_JSON_DEPTH} levels"):
        parse_classify(nested(MAX_JSON_DEPTH + 1), feature_model)


@pytest.mark.parametrize(
    ("value", "count", "message"),
    [(b"0.5,", MAX_JSON_VALUES + 1, "values"), (b"[],", MAX_JSON_PARTS, "lists, objects and keys")],
)
def test_json_of_too_many_values_is_refused_before_it_fills_memory(value, count, message):
    body = b'{"items": [' + value * count + b"0]}"
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            parse_query(body)
        assert tracemalloc.get_traced_memory()[1] < len(body)
    finally:
        tracemalloc.stop()


def test_a_bad_or_repeated_id_fails_only_its_item(ask):
    ids = ["a", "a", 7, "x" * MAX_ID_LENGTH, "x" * (MAX_ID_LENGTH + 1), None, True]
    answer = ask([{"id": id, "features": [row, 0, 0]} for row, id in enumerate(ids)])
    assert [one.id for one in answer.items] == [*ids[:4], None, None, None]
    assert [row for row, one in enumerate(answer.items) if hasattr(one, "error")] == [1, 4, 5, 6]
    assert "items[0] has this id already" in answer.items[1].error


@pytest.mark.parametrize(("options", "count"), [({}, 10), ({"select": 0}, 0), ({"select": 10**30}, 12)])
def test_how_many_are_selected(ask, options, count):
    items = [{"id": row, "features": [row / 12, 0.5, 0]} for row in range(12)]
    assert len(set(ask(items, **options).selected)) == count
