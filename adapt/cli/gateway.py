"""`acclimate gateway`."""

import os
from typing import Annotated

from typer import Option

from adapt.cli.labels import TOKEN_VARIABLE, URL_VARIABLE
from adapt.cli.score import KEY_VARIABLE
from adapt.utils.console import say, warn
from adapt.workspace import layout
from adapt.workspace.layout import STATE
from serve.errors import InputError


def gateway(
    port: Annotated[int, Option(min=1, max=65535, help="The gateway's own port.")] = 8090,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    server_port: Annotated[int, Option(min=1, max=65533, help="The --port of `acclimate serve`.")] = 8080,
    label_studio_url: Annotated[
        str | None,
        Option(metavar="URL", envvar=URL_VARIABLE, help="The one host to fetch tasks' images from."),
    ] = None,
    label_studio_token: Annotated[
        str | None, Option(metavar="TOKEN", envvar=TOKEN_VARIABLE, help="The token to fetch them with.")
    ] = None,
) -> None:
    """Put one lasting key and Label Studio's ML backend in front of `acclimate serve`, until Ctrl-C."""
    from aiohttp import web

    from serve.gateway import keys
    from serve.gateway.app import make_app
    from serve.gateway.clients import StudioAuth
    from serve.gateway.ml_backend import Studio
    from serve.gateway.upstream import Upstream
    from serve.utils.http import base_url, is_loopback

    if not (layout.PARAMS.is_file() or STATE.is_dir()):
        raise InputError(
            "this is not a workspace; start the gateway in the folder where `acclimate serve` runs"
        )
    if server_port <= port <= server_port + 2:
        raise InputError(f"port {port} is one of TorchServe's three; choose another --port")
    studio = None
    if label_studio_url:
        if not label_studio_token:
            raise InputError(f"--label-studio-url needs a token too; set {TOKEN_VARIABLE}")
        url = base_url(label_studio_url, "--label-studio-url")
        studio = Studio(url, StudioAuth(url, label_studio_token))
    chosen = os.environ.get(KEY_VARIABLE)
    key = keys.checked_key(chosen, KEY_VARIABLE) if chosen else keys.lasting_key(STATE)
    if not is_loopback(host):
        warn("the gateway speaks plain HTTP, so the key crosses the network in the clear; put TLS in front")

    def announce(_: str) -> None:
        say(f"Ready at http://{host}:{port}, in front of `acclimate serve --port {server_port}`")
        say(f"Key: {f'${KEY_VARIABLE}' if chosen else keys.key_file(STATE)}\nCtrl-C stops the gateway.")

    app = make_app(key, Upstream(STATE, server_port), studio)
    try:
        web.run_app(app, host=host, port=port, print=announce, access_log=None, shutdown_timeout=5)
    except OSError as error:
        raise InputError(f"{error.strerror}; choose another --port or --host") from None
