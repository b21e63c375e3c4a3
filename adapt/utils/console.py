"""Messages and progress bars. Messages go to the logger `acclimate`, which the commands print."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from rich.console import Console

Item = TypeVar("Item")

logger = logging.getLogger("acclimate")
say, warn = logger.info, logger.warning

# Standard output holds only results. File and class names are users' text, so nothing is read as markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

SECONDS_BETWEEN_LOG_LINES = 10

_draws_bars = True
_watcher: Callable[[str, int, int], None] | None = None


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            console.print(record.getMessage())
        else:
            console.print(f"Warning: {record.getMessage()}", style="yellow")


_PRINTER = _Printer()


def print_messages() -> None:
    """For a command, which owns its process."""
    logger.addHandler(_PRINTER)
    logger.setLevel(logging.INFO)
    logger.propagate = False


def show_progress(show: bool = True) -> None:
    """Turn progress bars on or off. They are only ever drawn in a terminal or a notebook."""
    global _draws_bars
    _draws_bars = show


def watch_progress(watcher: Callable[[str, int, int], None]) -> None:
    """Tell `watcher` the description, the count and the total, in place of bars and messages."""
    global _watcher
    _watcher = watcher


def say_each_once() -> None:
    """For a process that repeats its work, and would repeat its messages with it."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        count = len(said)
        said.add(record.getMessage())
        return len(said) > count

    logger.addFilter(is_new)


def progress(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield `items` under a progress bar or, where none is drawn, with a message now and then."""
    if _watcher:
        for done, item in enumerate(items):
            _watcher(description, done, total)
            yield item
        return
    if _draws_bars and (console.is_terminal or console.is_jupyter):
        yield from _under_a_bar(items, description, total)
        return
    last_line = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last_line > SECONDS_BETWEEN_LOG_LINES:
            say(f"{description}: {done}/{total}")
            last_line = time.monotonic()
        yield item


def _under_a_bar(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=description)
