"""Whom the real server answers, and what survives its faults."""

import socket
import subprocess

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from adapt.workspace import layout
from tests.helpers.servers import ACCLIMATE, assert_gone
from tests.workbench.steps import answer, pictures, shown

pytestmark = pytest.mark.slow


def test_only_the_right_secret_host_and_origin_get_only_the_workspaces_pictures(bench):
    picture, origin = pictures(bench)[0], f"http://127.0.0.1:{bench.port}"
    body = {"revisions": [{"sha256": picture["sha256"], "label": "cup", "kind": "query"}]}
    for url, headers in [
        (f"{origin}/answers", {}),
        (f"{bench.url[:-2]}/answers", {}),
        (f"{bench.url}answers", {"Host": f"shop.example:{bench.port}"}),
        (f"{bench.url}answers", {"Origin": "http://127.0.0.1:1"}),
        (f"{bench.url}answers", {"Origin": "null"}),
    ]:
        assert bench.client.post(url, json=body, headers=headers).status_code == 403
    assert not bench.said
    for path in [
        "labels.csv",
        "..%2Fapp.py",
        "pictures/large/..%2F..%2Fparams.yaml",
        f"pictures/small/{'0' * 64}",
    ]:
        assert bench.client.get(bench.url + path).status_code == 404
    assert bench.client.get(f"{bench.url}pictures/small/{picture['sha256']}").content[:2] == b"\xff\xd8"
    assert bench.client.post(f"{bench.url}answers", content="{").status_code == 400
    assert bench.answer(picture, "lamp")["result"] == "no such class"
    listening = [one.laddr.ip for one in psutil.Process(bench.process.pid).net_connections() if not one.raddr]
    assert listening == ["127.0.0.1"]
    again = subprocess.run(
        [ACCLIMATE, "label", "--no-browser"], cwd=bench.root, capture_output=True, text=True
    )
    assert again.stdout.strip() == bench.url


def test_a_broken_labels_file_is_named_and_the_answer_waits(bench, open_tab):
    shown(tab := open_tab())
    (bench.root / layout.LABELS).write_text('id,label\n"pen/1.png,pen\n')
    name = answer(tab, "cup")
    expect(tab.locator("#lost")).to_contain_text("a double quote is never closed")
    (bench.root / layout.LABELS).write_text("id,label\n")
    expect(tab.locator("#lost")).to_be_hidden()
    assert bench.said == {name: "cup"}


def test_an_answer_survives_a_killed_server_and_a_reload(bench, open_tab):
    first = answer(tab := open_tab(), "cup")
    expect(tab.locator("#saved")).to_have_text("1 answer saved")
    tab.route("**/answers", lambda route: route.abort())
    second = answer(tab, "hat")
    children = psutil.Process(bench.process.pid).children()
    bench.process.kill()
    bench.process.wait()
    expect(tab.locator("#lost")).to_contain_text("cannot be reached")
    expect(tab.locator("#lost")).to_contain_text("Not saved yet: 1 answer")
    assert_gone(children)
    with pytest.raises(httpx.ConnectError):
        bench.get("state")
    bench.start()
    expect(tab.locator("#lost")).to_contain_text("new address")
    (tab := open_tab()).reload()
    expect(tab.locator("#saved")).to_have_text("2 answers saved")
    assert bench.said == {first: "cup", second: "hat"}


def test_a_port_in_use_is_named(bench, tmp_path):
    (tmp_path / layout.PARAMS).write_bytes(bench.fresh[layout.PARAMS])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [ACCLIMATE, "label", "--no-browser", f"--port={taken.getsockname()[1]}"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and "it is in use" in result.stderr
