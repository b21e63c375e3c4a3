"""Moving a workspace's running servers to another release, with no request lost."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from serve.errors import InputError
from serve.handlers import ROUTES
from serve.releases.store import Release
from serve.server.management import Management
from serve.server.slots import Slot


def swap(servers: Sequence[Management], release: Release, commit: Callable[[], None]) -> None:
    """Load `release` beside what is serving, call `commit`, and only then send it the requests.

    If any route of any server fails to load it, all stay as they were. Every step starts from what the
    servers say of themselves, so this also finishes or clears away a swap that was cut short.
    """
    routes = [(server, server.serving(route)) for server in servers for route in ROUTES]
    moves = [(server, slot.other) for server, slot in routes if slot.contents.release != release.name]
    with ExitStack() as undo:
        for server, slot in moves:
            server.stop(slot)
            slot.fill(release)
            undo.callback(_abandon, server, slot)
            server.start(slot)
            server.try_out(slot, release.metadata)
        commit()
        undo.pop_all()
    for server, slot in moves:
        server.switch_to(slot)
    for server, slot in routes:
        server.stop(server.serving(slot.route).other)


def strays(servers: Sequence[Management], live: str | None) -> list[str]:
    """A line for each route that serves another release than `live`."""
    return [
        f"{route} on port {server.settings.port} serves {release}"
        for server in servers
        for route in ROUTES
        if (release := server.serving(route).contents.release) != live
    ]


def _abandon(server: Management, slot: Slot) -> None:
    with suppress(InputError):  # The failure that led here is the one to report.
        server.stop(slot)
