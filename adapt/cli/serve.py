"""`acclimate serve`."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from typing import Annotated, Literal

import typer

from adapt.utils.console import say, warn
from adapt.workspace.layout import CAPTURE, STATE
from serve.errors import InputError

Port = Annotated[int, typer.Option(help="Port for predictions. Management and metrics take the next two.")]
Host = Annotated[str, typer.Option(help="The IPv4 address for predictions. All else stays on 127.0.0.1.")]
DeviceChoice = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes CUDA where it loads.")]


def serve(
    port: Port = 8080,
    host: Host = "127.0.0.1",
    no_auth: Annotated[bool, typer.Option("--no-auth", help="Answer without a key.")] = False,
    open_to_anyone: Annotated[
        bool, typer.Option("--open-to-anyone", help="Allow --no-auth on a --host beyond loopback.")
    ] = False,
    device: DeviceChoice = "auto",
    capture: Annotated[
        bool, typer.Option("--capture", help="Keep a sample of clients' images, for `add --captured`.")
    ] = False,
) -> None:
    """Serve this workspace's live release with TorchServe, until Ctrl-C."""
    with _until_signalled(), ExitStack() as stack:
        from adapt.deploy import releasing
        from adapt.workspace.root import Workspace
        from serve.server import launch, preflight
        from serve.server.files import KEY_FILE, LOG_FILE, Settings
        from serve.utils.http import is_loopback

        host = preflight.checked_host(host, keyless=no_auth, allow_keyless=open_to_anyone)
        preflight.check_ports(port, host)
        preflight.check_java()
        if not is_loopback(host):
            warn("TorchServe speaks plain HTTP and gets no security fixes; put a TLS proxy in front")
        workspace = Workspace()
        with releasing.starting(workspace) as release:
            if capture and release.metadata.input != "images":
                raise InputError("--capture keeps images, and this model takes features; leave it out")
            if capture:
                (workspace / CAPTURE).mkdir(mode=0o700, parents=True, exist_ok=True)
            settings = Settings(
                port, not no_auth, device, host, str((workspace / CAPTURE).resolve()) * capture
            )
            say(f"Starting TorchServe with {release.folder} ...")
            running = stack.enter_context(launch.start(release, settings, workspace / STATE))
            provider = running.wait_until_ready()
        say(f"Ready at http://{host}:{port}: model {release.metadata.model_version} on {provider}")
        say("Auth is off." if no_auth else f"Keys: {running.folder / KEY_FILE}")
        say(f"Log: {running.folder / LOG_FILE}")
        say(f"Metrics: {running.settings.metrics_url}/metrics")
        say(f"Alert rules for Prometheus: {files('serve.server') / 'alerts.yml'}")
        if capture:
            say(f"A sample of clients' images is kept in {CAPTURE}.")
        say("Try it, then put a file of your own in place of the generated sample:")
        say(f"\n{running.curl_line()}\n\nCtrl-C stops the server.")
        running.wait()
    with suppress(OSError):  # After a hang-up there is no terminal to write to.
        say("Stopped.")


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
