import pytest

from adapt.config.params import Data
from adapt.data.class_file import MAX_CLASSES, read_class_file
from adapt.data.inputs import read_inputs
from adapt.models.class_names import prompt
from serve.errors import InputError
from tests.helpers.files import write
from tests.helpers.synthetic import write_pictures

CLEAN = {"Oat milk": "a carton, blue", "pear": "", "10:1 gear": ""}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("names.txt", "Oat milk: a carton, blue\npear\n10:1 gear\n"),
        ("names.txt", "\ufeff# Our range\r\n\r\n Oat  milk\ta carton, blue \r\npear:\r\n10:1 gear\r\npear"),
        ("names.txt", "Classes:\n1. Oat milk:a carton, blue\n- pear\n• 10:1 gear\n"),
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
        ("pear: green\npear: red\n", "row 2: 'pear' already has another description"),
        ("a\nA\n", "'a' and 'A' differ only in letter case"),
        ("label\nbottle\n", "could be a heading or a class"),
        ("pear, apple, plum\n", "one on each line"),
        ("\n".join(map("class {}".format, range(MAX_CLASSES + 1))), "the limit"),
    ],
    ids=range(7),
)
def test_a_file_of_classes_that_cannot_be_meant_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_class_file(write(tmp_path / "names.txt", text))


def test_a_listed_name_finds_its_source_folder(tmp_path):
    write_pictures(tmp_path / "old", ["oat_milk", "Red-Pear"], 1)
    write(tmp_path / "names.txt", "oat milk: a carton\nred pear\n#\nclass: a room of pupils\n")
    inputs = read_inputs(Data(source="old", target="old", classes="names.txt"), tmp_path)
    assert inputs.described() == {
        "#": "",
        "Red-Pear": "",
        "class": "a room of pupils",
        "oat_milk": "a carton",
    }


def test_a_folders_name_is_read_as_words():
    assert prompt("Red-Delicious_apple") == "a photo of Red Delicious apple"
    assert prompt("oatMilk", "a carton") == "a photo of oat Milk, a carton"
    assert prompt("7") == "the character 7"
