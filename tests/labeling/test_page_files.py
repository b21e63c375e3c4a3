"""Importing all the files that the labeling page has saved, again and again, with no option."""

from itertools import permutations
from pathlib import Path

import pytest

from adapt.workspace import layout
from serve.errors import InputError
from tests.helpers.files import write
from tests.helpers.labeling import answers, digest
from tests.helpers.servers import acclimate

pytestmark = pytest.mark.usefixtures("waiting")


def saved(number, label, page="p1"):
    """The page's file after the `number`th answer to a.png."""
    row = f"a.png,{label},1,audit,{digest('a.png')},,{page},2026-01-01T10:00:0{number}.000Z"
    return write(
        Path(f"answers-{page}-{number}.csv"), f"id,label,round,kind,sha256,offered,page,time\n{row}\n"
    )


def imported(*files):
    acclimate("labels", "import", *(files or sorted(Path().glob("answers-*.csv"))))
    return [label for _, label, *_ in answers()]


def test_corrections_and_a_cleared_answer_need_no_option(capsys):
    for number, label in enumerate(["mug", "NA", "mug", "", "unknown"]):
        saved(number, label)
        assert imported() == imported() == ([label] if label else [])
    assert answers() == [("a.png", "unknown", 1, "audit")]
    assert "1 removed" in capsys.readouterr().err
    acclimate("labels", "restore")
    assert "No answer has vanished" in capsys.readouterr().err


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_last_answer_wins_in_any_order(order):
    files = [saved(0, "mug"), saved(1, ""), saved(2, "NA")]
    for number in order:
        imported(files[number])
    assert imported() == ["NA"]


def test_an_old_file_undoes_neither_a_correction_by_hand_nor_a_deletion():
    imported(saved(0, "mug"))
    write(layout.LABELS, layout.LABELS.read_text().replace("mug", "NA"))
    assert imported() == ["NA"]
    write(layout.LABELS, "id,label\n")
    acclimate("labels", "forget")
    assert imported() == []


def test_a_file_brings_back_an_answer_that_vanished():
    imported(saved(0, "mug"))
    write(layout.LABELS, "id,label\n")
    assert imported() == ["mug"]


def test_a_cleared_answer_that_git_brings_back_is_removed_by_restore():
    imported(saved(0, "mug"))
    committed = layout.LABELS.read_bytes()
    imported(saved(1, ""))
    write(layout.LABELS, committed)
    acclimate("labels", "restore")
    assert answers() == []


def test_another_persons_page_neither_corrects_nor_clears_without_consent():
    imported(saved(0, "mug"))
    assert imported(saved(1, "", page="p2")) == ["mug"]
    other = saved(2, "NA", page="p3")
    with pytest.raises(InputError, match="--overwrite"):
        imported()
    assert imported(other, "--keep") == imported() == ["mug"]
    assert imported(other, "--overwrite") == imported() == ["NA"]
