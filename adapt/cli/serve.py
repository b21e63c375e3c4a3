"""`acclimate serve`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from adapt import layout
from adapt.console import say, warn
from serve.errors import InputError

if TYPE_CHECKING:
    from serve.releases import Release

STATE = Path(".acclimate")


def serve(
    port: Annotated[
        int, typer.Option(help="Port for predictions. Management and metrics take the next two.")
    ] = 8080,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="Answer without a key.")] = False,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes CUDA where it loads.")
    ] = "auto",
) -> None:
    """Serve this workspace's model with TorchServe on 127.0.0.1, until Ctrl-C."""
    with _until_signalled():
        from serve import preflight, server, torchserve

        preflight.check_ports(port)
        preflight.check_java()
        release = _release_to_serve()
        say(f"Starting TorchServe with {release.folder} ...")
        with server.start(release, torchserve.Settings(port, not no_auth, device), STATE) as running:
            provider = running.wait_until_ready()
            say(f"Ready at {running.url}: model {release.metadata.model_version} on {provider}")
            say("Auth is off." if no_auth else f"Keys: {running.folder / torchserve.KEY_FILE}")
            say(f"Log: {running.folder / torchserve.LOG_FILE}")
            say(f"Try it:\n\n{running.curl_line()}\n\nCtrl-C stops the server.")
            running.wait()
    with suppress(OSError):  # After a hang-up there is no terminal to write to.
        say("Stopped.")


def _release_to_serve() -> "Release":
    """The candidate, released. If a run is under way or has failed, the last release stands in."""
    from serve import releases

    problem = "there is no model here yet; run `dvc repro` in a workspace, and serve from that folder"
    if layout.MODEL.exists():
        try:
            return releases.promote(layout.CANDIDATE, layout.RELEASES)
        except InputError as error:
            problem = str(error)
    release = releases.newest(layout.RELEASES)
    if release is None:
        raise InputError(problem)
    reason = problem if layout.MODEL.exists() else f"there is no {layout.MODEL}"
    warn(f"{reason}. Serving the newest release instead.")
    return release


@contextmanager
def _until_signalled() -> Iterator[None]:
    """End the block quietly on Ctrl-C, SIGTERM or a hang-up. A second signal does not cut clean-up short."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it.
        numbers.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
