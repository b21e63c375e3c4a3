import shutil

import pytest

from adapt.workspace import layout
from tests.helpers.backbones import CLASSES, WORDS, text_image_folder
from tests.helpers.browser import browser  # noqa: F401
from tests.helpers.synthetic import write_pictures
from tests.helpers.workbench import Workbench
from tests.helpers.workspaces import init


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    """The source has pen, cup and hat. The target has 40 pictures of each, and of key."""
    folder = tmp_path_factory.mktemp("workbench")
    write_pictures(folder / "source", CLASSES, 6)
    write_pictures(folder / "new", WORDS, 40, shifted=True)
    shutil.move(folder / "new/pen/0.png", folder / "new/pen/<img src=x onerror=alert(1)>.png")
    data = (
        "--source",
        folder / "source",
        "--target",
        folder / "new",
        "--backbone",
        text_image_folder(folder),
    )
    workbench = Workbench(init(folder / "work", *data, "--budget=40", "--set=query.audit=4").root)
    workbench.fresh = {file: (workbench.root / file).read_bytes() for file in (layout.LABELS, layout.PARAMS)}
    try:
        yield workbench.start()
    finally:
        workbench.stop()
    assert "Traceback" not in workbench.log.read_text()


@pytest.fixture
def bench(running):
    """With no answers, and the source's classes."""
    for file, contents in running.fresh.items():
        if (running.root / file).read_bytes() != contents:
            (running.root / file).write_bytes(contents)
    running.settled()
    return running


@pytest.fixture
def open_tab(browser, bench):  # noqa: F811
    """A script's error, a dialog or a request to another address fails the test."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(30_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        context.on(
            "console", lambda message: "Content Security" in message.text and faults.append(message.text)
        )
        context.on("request", lambda one: f":{bench.port}/" in one.url or faults.append(one.url))

        def opened(screen="label"):
            (tab := context.new_page()).goto(f"{bench.url}#{screen}")
            return tab

        yield opened
    assert not faults
