"""Starting and stopping a workspace's one workbench."""

import asyncio
import errno
import secrets
import signal
import socket
import threading
import webbrowser

from aiohttp import web
from filelock import FileLock, Timeout

from adapt.utils.console import say, say_each_once, watch_progress
from adapt.workbench import FOLDER
from adapt.workbench.app import make_app
from adapt.workbench.build import Build
from adapt.workbench.live import Live
from adapt.workbench.preparer import check_workspace
from adapt.workspace.root import Workspace
from serve.errors import InputError

HOST = "127.0.0.1"
USUAL_PORTS = range(8700, 8720)
"""A browser keeps unsent answers by port, so a restart should get the same one."""


def run(workspace: Workspace, port: int | None, open_browser: bool) -> None:
    """Until Ctrl-C. Threads may still be fitting a model when this returns."""
    check_workspace(workspace)
    (folder := workspace / FOLDER).mkdir(mode=0o700, parents=True, exist_ok=True)
    address = folder / "address"
    try:
        held = FileLock(folder / "lock").acquire(timeout=2)
    except Timeout:
        say("This workspace's workbench is running already.")
        _announce(address.read_text(), open_browser).join(5)
        return
    with held, _listener(port) as listener:
        secret = secrets.token_urlsafe(24)
        address.write_text(url := f"http://{HOST}:{listener.getsockname()[1]}/{secret}/")
        say_each_once()
        watch_progress(lambda *_: None)
        live, build = Live(workspace), Build(workspace)
        live.start()
        _announce(url, open_browser)
        say("Answers are saved to labels.csv as you give them. Ctrl-C stops the workbench.")
        try:
            asyncio.new_event_loop().run_until_complete(_serve(make_app(live, build, secret), listener))
        finally:
            build.stop()


async def _serve(app: web.Application, listener: socket.socket) -> None:
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores some.
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    await (runner := web.AppRunner(app, access_log=None, shutdown_timeout=1)).setup()
    await web.SockSite(runner, listener).start()
    await stopped.wait()
    await runner.cleanup()


def _listener(port: int | None) -> socket.socket:
    for candidate in [*USUAL_PORTS, 0] if port is None else [port]:
        try:
            return socket.create_server((HOST, candidate))
        except OSError as error:
            cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
    raise InputError(f"cannot listen on port {port}: {cause}; choose another --port")


def _announce(url: str, open_browser: bool) -> threading.Thread:
    """Some browsers return only when they are closed."""
    print(url, flush=True)
    opening = threading.Thread(target=lambda: open_browser and webbrowser.open(url), daemon=True)
    opening.start()
    return opening
