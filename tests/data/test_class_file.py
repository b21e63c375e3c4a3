import pytest

from adapt.data.class_file import MAX_CLASSES, read_class_file
from adapt.models.class_names import prompt
from serve.errors import InputError
from tests.helpers.files import write

CLEAN = {"Oat milk": "a carton, blue", "pear": "", "10:1 gear": ""}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("names.txt", "Oat milk: a carton, blue\npear\n10:1 gear\n"),
        ("names.txt", "\ufeff# Our range\r\n\r\n Oat  milk\ta carton, blue \r\npear:\r\n10:1 gear\r\nPEAR"),
        ("names.txt", "Classes:\n1. Oat milk: a carton, blue\n- pear\n• 10:1 gear\n"),
        ("names.csv", 'name,description\nOat milk,"a carton, blue"\npear,\n10:1 gear,\n'),
        ("NAMES.CSV", "Our range\nDescription;Class\na carton, blue;Oat milk\n;\n;pear\n;10:1 gear\n"),
    ],
)
def test_a_file_of_classes_is_read_however_it_was_saved(tmp_path, name, text):
    assert read_class_file(write(tmp_path / name, text)) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n# none\n", "names no class"),
        ("pear\nUnknown\n", "row 2: 'Unknown' cannot be"),
        ("pear: green\nPear: red\n", "row 2: 'Pear' already has another description"),
        ("pear, apple, plum\n", "one on each line"),
        ("\n".join(map("class {}".format, range(MAX_CLASSES + 1))), "the limit"),
    ],
    ids=range(5),
)
def test_a_file_of_classes_that_cannot_be_meant_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_class_file(write(tmp_path / "names.txt", text))


def test_a_folders_name_is_read_as_words():
    assert prompt("Red-Delicious_apple") == "a photo of Red Delicious apple"
    assert prompt("oatMilk", "a carton") == "a photo of oat Milk, a carton"
    assert prompt("7") == "the character 7"
