"""Debian's Firefox, driven through WebDriver BiDi, which Playwright cannot do. It reaches only loopback."""

import asyncio
import json
import shutil
import subprocess
from contextlib import contextmanager

import aiohttp
import pytest

from tests.helpers.servers import free_port
from tests.helpers.workbench import eventually

KEYS = {"Enter": "\ue007", "Control": "\ue009"}
PREFERENCES = {
    # Whatever is not loopback goes to a proxy that is not there.
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks_port": 1,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
}


class Firefox:
    def __init__(self, runner, socket):
        self._runner, self._socket = runner, socket
        self._call("session.new", capabilities={})
        self._tab = self._call("browsingContext.create", type="tab")["context"]

    def _call(self, method, **params):
        self._runner.run(self._socket.send_json({"id": 1, "method": method, "params": params}))
        reply = self._runner.run(self._socket.receive_json(timeout=120))
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, expression):
        script = f"JSON.stringify(({expression}) ?? null)"
        reply = self._call(
            "script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True
        )
        return json.loads(reply["result"]["value"])

    def text(self, selector):
        """Waits for the element."""
        return eventually(lambda: self.evaluate(f"document.querySelector({selector!r})?.textContent"))

    def click(self, selector):
        box = eventually(
            lambda: self.evaluate(f"document.querySelector({selector!r})?.getBoundingClientRect()")
        )
        move = {
            "type": "pointerMove",
            "x": int(box["x"] + box["width"] / 2),
            "y": int(box["y"] + box["height"] / 2),
        }
        self._act("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])

    def press(self, *chord):
        values = [KEYS.get(key, key) for key in chord]
        self._act(
            "key", [{"type": kind, "value": value} for kind in ("keyDown", "keyUp") for value in values]
        )

    def _act(self, kind, actions):
        self._call(
            "input.performActions",
            context=self._tab,
            actions=[{"type": kind, "id": kind, "actions": actions}],
        )


@contextmanager
def firefox(profile):
    if (program := shutil.which("firefox-esr")) is None:
        pytest.skip("there is no `firefox-esr` on PATH")
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    port, log = free_port(), profile / "log.txt"
    command = [program, "--headless", "--no-remote", "--profile", profile, f"--remote-debugging-port={port}"]

    async def connect():
        session = aiohttp.ClientSession()
        return session, await session.ws_connect(f"ws://127.0.0.1:{port}/session")

    with log.open("w") as output, subprocess.Popen(command, stderr=output, env={"HOME": profile}) as process:
        try:
            eventually(lambda: "BiDi listening" in log.read_text())
            with asyncio.Runner() as runner:
                session, socket = runner.run(connect())
                try:
                    yield Firefox(runner, socket)
                finally:
                    runner.run(session.close())
        finally:
            process.terminate()
