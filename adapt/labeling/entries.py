"""An answer as a file or a tool gives it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from adapt.data.labels import Kind, parse_label
from adapt.data.tables import Row
from adapt.workspace.journal import Stamp
from serve.errors import InputError


@dataclass(frozen=True)
class Entry:
    name: str
    label: str
    """Empty for an answer that was cleared on the labeling page."""
    place: str
    """Where it stands, for messages."""
    round: int | None = None
    kind: Kind | None = None
    sha256: str = ""
    offered: str = ""
    stamp: Stamp | None = None
    is_generated: bool = False
    """Whether a program wrote the name and the hash together, so that they belong to one picture."""
    from_tool: bool = False
    """Whether a tool may have changed the name."""

    @classmethod
    def of(cls, cells: Mapping[str, str], place: str, is_generated: bool = False) -> "Entry":
        """From cells named as labels.csv's columns. An empty round or kind is left open."""
        row = Row(0, dict(cells))
        label, stamp = parse_label(row, place), _stamp(row, place) if is_from_page(row) else None
        number, kind = label.round if row["round"] else None, label.kind if row["kind"] else None
        is_generated |= bool(stamp) or "rank" in cells  # The table of `acclimate score` has ranks.
        return cls(
            label.id, label.label, place, number, kind, label.sha256, label.offered, stamp, is_generated
        )


def is_from_page(row: Row) -> bool:
    return bool(row["page"] and row["time"] and row["sha256"])


def _stamp(row: Row, place: str) -> Stamp:
    try:
        time = datetime.fromisoformat(row["time"].upper())
    except ValueError:
        raise InputError(
            f"{place}: the time {row['time']!r} is not as the labeling page wrote it; "
            "save the answers again, or delete that column"
        ) from None
    return Stamp(row["page"].lower(), time if time.tzinfo else time.replace(tzinfo=UTC))
