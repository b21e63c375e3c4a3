"""Which picture, class and question each imported entry means in this workspace."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from adapt.data.finder import Finder
from adapt.data.labels import ASKED, Label
from adapt.labeling.entries import Entry
from adapt.labeling.pictures import digest_in_name
from adapt.labeling.pool import Pool
from adapt.utils.names import LINES_SHOWN, UNKNOWN_NAME, did_you_mean, first_few, listed
from adapt.workspace.batch_log import Question, asked
from adapt.workspace.label_notes import Notes
from serve.errors import LabelError

Said = tuple[Entry, Label]


class Resolver:
    """A fault stops the whole import. An entry that names no single example is only left out."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._finder, self._digests = pool, pool.finder, pool.target.digests
        self._notes, self._asked = Notes(pool.workspace, pool.classes), asked(pool.workspace)
        self._asked_finder = Finder.among([Label(one.id, "", sha256=one.sha256) for one in self._asked])
        self._questions: dict[str, list[Question]] = defaultdict(list)
        for question in self._asked:
            self._questions[question.sha256].append(question)
        self._faults: list[str] = []
        self._typos: dict[str, list[Entry]] = defaultdict(list)
        self.ambiguous: list[str] = []
        self.absent: list[str] = []

    def resolve(self, entries: Sequence[Entry]) -> list[Said]:
        """One row of labels.csv for each picture, with the entry that it comes from."""
        by_picture: dict[str, list[Said]] = defaultdict(list)
        for entry in entries:
            if (row := self._row(entry)) is None:
                continue
            if (spelling := entry.label and self._pool.spelling(entry.label)) is None:
                self._typos[entry.label].append(entry)
            else:
                by_picture[self._digests[row]].append((entry, self._label(entry, row, spelling)))
        answers = list(map(self._agreed, by_picture.values()))
        if faults := [*self._faults, *map(self._typo, self._typos.values())]:
            advice = (
                f"\nChoose from {first_few(self._pool.answers, shown=LINES_SHOWN)}. "
                f"Answer {UNKNOWN_NAME!r} for none of the classes. "
                "To add a class, run `acclimate classes add NAME`."
            )
            raise LabelError(f"nothing was imported.\n{listed(faults)}{advice if self._typos else ''}")
        return answers

    def _label(self, entry: Entry, row: int, spelling: str) -> Label:
        """What the entry says of its round, kind and classes comes first, and the log fills in the rest."""
        question = next(reversed(_of_its_round(self._questions[self._digests[row]], entry)), None)
        kind = entry.kind or (question.kind if question else "query" if entry.round else "given")
        number = question.round if question and kind in ASKED else 0
        number = number if entry.round is None else entry.round
        offered = entry.offered or (question.offered if question and question.round == number else "")
        label = Label(self._pool.target.ids[row], spelling, number, kind, self._digests[row], offered)
        return self._notes.with_newer_classes(label)

    def _agreed(self, said: Sequence[Said]) -> Said:
        """One picture's answer. A cleared answer, or an `unknown` that was answered again, gives way."""
        said = [(entry, label) for entry, label in said if label.label] or said
        distinct = {label for _, label in said}
        standing = [(entry, old) for entry, old in said if not any(new.supersedes(old) for new in distinct)]
        (first, label), *others = sorted(standing, key=lambda one: one[0].stamp is None)
        for entry, other in others:
            if other.label != label.label:
                copy = "" if label.id == other.id else f" for its exact copy {other.id!r}"
                self._faults.append(
                    f"{label.id!r} has two answers: {label.label!r} in {first.place}, and "
                    f"{other.label!r}{copy} in {entry.place}. Keep one."
                )
        return first, label

    def _row(self, entry: Entry) -> int | None:
        if sha256 := entry.sha256 or self._exported.get(digest_in_name(entry.name), ""):
            row = self._finder.find(entry.name, sha256)
            if row is not None and entry.sha256 and not entry.is_generated:
                self._check_copied_row(entry, row)
        elif len(rows := self._finder.candidates(entry.name, entry.from_tool)) > 1:
            self.ambiguous.append(f"{entry.place}: {self._finder.ambiguity(entry.name, rows)}")
            return None
        else:
            row = self._as_asked(entry, rows[0] if rows else None)
        if row is None:
            self.absent.append(entry.name[:200])
        return row

    def _as_asked(self, entry: Entry, row: int | None) -> int | None:
        """A bare name means the file as it is now, unless a question showed another under that name."""
        questions = self._open_questions(entry, row)
        if row is None and questions:
            row = self._finder.find(questions[-1].id, questions[-1].sha256)  # It has moved since.
        if row is not None and (others := [one for one in questions if one.sha256 != self._digests[row]]):
            self._faults.append(f"{entry.place}: {others[-1].both_readings(self._finder, row)}")
        return row

    def _open_questions(self, entry: Entry, row: int | None) -> list[Question]:
        """The last question under the entry's name, after any earlier ones that have no answer yet."""
        names = set() if row is None else {self._pool.target.ids[row]}
        if entry.from_tool or not self._finder.with_id(entry.name):
            # A file that is gone must not pass its answer to another with the same file name.
            namesakes = (self._asked[at] for at in self._asked_finder.candidates(entry.name, entry.from_tool))
            names |= {one.id for one in namesakes if self._finder.find(one.id) is None}
        found = sorted(at for name in names for at in self._asked_finder.with_id(name))
        questions = _of_its_round([self._asked[at] for at in found if self._asked[at].id in names], entry)
        return [one for one in questions[:-1] if one.sha256 not in self._answered] + questions[-1:]

    def _check_copied_row(self, entry: Entry, row: int) -> None:
        """A row that was copied in a spreadsheet and given another id keeps the first row's sha256."""
        named = self._finder.find(entry.name)
        shown = (self._asked[at].sha256 for at in self._asked_finder.with_id(entry.name))
        if named is not None and entry.sha256 not in (self._digests[named], *shown):
            self._faults.append(
                f"{entry.place}: the id is {entry.name!r}, but the sha256 is that of "
                f"{self._pool.target.ids[row]!r}. Empty the sha256 if the id is right, or correct the id."
            )

    def _typo(self, entries: Sequence[Entry]) -> str:
        first = entries[0]
        more = f" and {len(entries) - 1} more" if len(entries) > 1 else ""
        hint = did_you_mean(first.label, self._pool.answers)
        return f"{first.place}{more}: {first.label!r} is not a class. {hint}".rstrip()

    @cached_property
    def _answered(self) -> set[str]:
        return {label.sha256 or label.fitted_sha256 for label in self._pool.store.read()}

    @cached_property
    def _exported(self) -> dict[str, str]:
        return {digest[:16]: digest for digest in (*self._questions, *self._digests)}


def _of_its_round(questions: list[Question], entry: Entry) -> list[Question]:
    """All of them, if the entry names none of their rounds."""
    return [question for question in questions if question.round == entry.round] or questions
