"""A real Label Studio on loopback, with nothing of it phoning home."""

import os
import secrets
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx

from tests.helpers.servers import free_port

USER = "test@example.com"
START_SECONDS = 900
SETTINGS = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    # Otherwise it refuses an ML backend on loopback.
    "ML_BLOCK_LOCAL_IP": "false",
    "SSRF_PROTECTION_ENABLED": "false",
}


@dataclass
class Studio:
    url: str
    password: str
    legacy_token: str
    client: httpx.Client

    def call(self, method, path, **request):
        answer = self.client.request(method, f"/api/{path}", **request)
        assert answer.is_success, answer.text
        return answer

    def project(self, title):
        (found,) = (one for one in self.call("GET", "projects/").json()["results"] if one["title"] == title)
        return found

    def tasks(self, project):
        """With their predictions, in the order in which they were made."""
        page = self.call("GET", "tasks/", params={"project": project["id"], "fields": "all"}).json()
        return sorted(page["tasks"], key=lambda task: task["id"])

    def annotate(self, task, choice):
        """None presses Skip."""
        result = {"from_name": "label", "to_name": "image", "type": "choices", "value": {"choices": [choice]}}
        annotation = {"result": [result] if choice else [], "was_cancelled": choice is None}
        return self.call("POST", f"tasks/{task['id']}/annotations/", json=annotation).json()


@contextmanager
def label_studio(folder):
    port, password, token = free_port(), secrets.token_hex(8), secrets.token_hex(20)
    command = [
        *(os.environ["ACCLIMATE_TEST_LABEL_STUDIO"], "start", "--no-browser", "--enable-legacy-api-token"),
        *("--internal-host", "127.0.0.1", "--port", str(port), "--data-dir", str(folder)),
        *("--username", USER, "--password", password, "--user-token", token),
    ]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LABEL_STUDIO")}
    folders = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"), str(folder))
    log, url = folder / "log.txt", f"http://127.0.0.1:{port}"
    with log.open("w") as output:
        env = inherited | folders | SETTINGS
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
    try:
        headers = {"Authorization": f"Token {token}"}
        with httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False) as client:
            deadline = time.monotonic() + START_SECONDS
            while not _is_up(client):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.5)
            yield Studio(url, password, token, client)
    finally:
        process.kill()
        process.wait()


def _is_up(client):
    with suppress(httpx.TransportError):
        return client.get("/health").is_success
    return False
