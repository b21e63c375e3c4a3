"""The ids that `Learner.query` returns, and how a notebook shows them."""

from collections.abc import Sequence
from html import escape

from adapt.data.domains import Domain
from adapt.data.thumbnails import picture
from adapt.workspace.run_record import Request

SIDE = 128
MAX_SHOWN = 100


class RowId(str):
    """An array row's id: its number as a string, which also works as an index, as in `labels[id]`."""

    def __index__(self) -> int:
        return int(str(self))


class Batch(list[str]):
    """A list of ids to label, the most useful first. A notebook shows it as thumbnails."""

    def __init__(self, requests: Sequence[Request], target: Domain) -> None:
        is_row = target.kind == "features"
        super().__init__(RowId(one.id) if is_row and one.id.isdecimal() else one.id for one in requests)
        self._requests, self._target = {request.id: request for request in requests}, target

    def _repr_html_(self) -> str:
        shown = [self._requests[name] for name in self[:MAX_SHOWN] if name in self._requests]
        more = f"<p>and {len(self) - len(shown)} more</p>" if len(self) > len(shown) else ""
        figures = "".join(map(self._figure, shown)) or "<p>Nothing to label.</p>"
        return f'<div style="display: flex; flex-wrap: wrap; gap: 12px">{figures}</div>{more}'

    def _figure(self, request: Request) -> str:
        thumbnail = picture(self._target, request.id, request.sha256, 2 * SIDE)
        style = f"width: {SIDE}px; height: {SIDE}px; object-fit: contain"
        image = f'<img src="{thumbnail.uri}" alt="" style="{style}">' if thumbnail else ""
        # An audit judges the model, so its guess must not sway the answer.
        guess = "" if request.kind == "audit" else f"<br><i>{escape(request.guess)}?</i>"
        return (
            f'<figure style="margin: 0; width: {SIDE}px; font-size: 12px; overflow-wrap: anywhere">'
            f"{image}<figcaption>{escape(request.id)}{guess}</figcaption></figure>"
        )
