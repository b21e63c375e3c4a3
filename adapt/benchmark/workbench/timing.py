"""How long the workbench makes a person wait, in a real browser."""

import io
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from PIL import Image

from adapt.benchmark import markdown
from adapt.benchmark.scale.commands import environment, run
from adapt.utils.console import progress
from serve.errors import InputError

CLASSES, SOURCE_SIZE = 100, 500
LARGE_POOL = 100_000
PRESSES, PAUSE = 40, 0.3
FITS = 8

PRESS = """async () => {
  const stage = document.querySelector(".stage"), shown = stage.dataset.sha256, start = performance.now();
  document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true }));
  while (stage.dataset.sha256 === shown) await new Promise(requestAnimationFrame);
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""
"""Milliseconds from a key press until the next picture has been painted."""


def timing_page(pools: Sequence[int]) -> str:
    if shutil.which("chromium") is None:
        raise InputError("this benchmark drives `chromium`, which is not on PATH")
    columns = []
    for size in pools:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(list(_measure(Path(folder), size)))
    titles = (
        "Start, on cached features",
        "From a key press to the next picture, during refits: median (longest)",
        "From an answer to a model that knows it: median (longest)",
    )
    table = markdown.table(("Pictures", *(f"{size:,}" for size in pools)), zip(titles, *columns, strict=True))
    return (
        "# The workbench's speed\n\n"
        f"Made by `acclimate benchmark workbench` on {markdown.machine()}, which also ran Chromium. "
        f"The pictures are generated, in {CLASSES} classes, and the backbone is `small-cnn`. They are "
        f"640×480, or 32×24 in a pool of over {LARGE_POOL:,}. A key is pressed every {PAUSE} s, {PRESSES} "
        f"times, and then {FITS} times with a wait for the model.\n\n{table}\n"
    )


def _measure(folder: Path, size: int) -> Iterator[str]:
    from playwright.sync_api import sync_playwright

    shape = (32, 24) if size > LARGE_POOL else (640, 480)
    _write(folder / "source", range(SOURCE_SIZE), shape)
    _write(folder / "target", range(SOURCE_SIZE, SOURCE_SIZE + size), shape)
    data = ("--source=../source", "--target=../target", "--backbone=small-cnn", "--set=query.audit=0")
    run(work := folder / "work", "acclimate", "init", ".", *data)
    with running_workbench(work) as url:
        wait_for(url, lambda state: state.get("pool", {}).get("isComplete"))
    start = time.monotonic()
    with running_workbench(work) as url:
        wait_for(url, lambda state: "model" in state)
        yield f"{time.monotonic() - start:.1f} s"
        with sync_playwright() as playwright:
            quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
            page.goto(url)
            page.wait_for_selector(".stage img")
            presses, fits = [], []
            for _ in range(PRESSES):
                time.sleep(PAUSE)
                presses.append(page.evaluate(PRESS))
            yield f"{np.median(presses):.0f} ms ({max(presses):.0f})"
            for count in range(PRESSES, PRESSES + FITS):
                wait_for(url, _knows(count))
                time.sleep(1)
                start = time.monotonic()
                page.evaluate(PRESS)
                wait_for(url, _knows(count + 1))
                fits.append(time.monotonic() - start)
            yield f"{np.median(fits):.1f} s ({max(fits):.1f})"


def _knows(count: int) -> Callable[[dict[str, Any]], bool]:
    return lambda state: state["answers"] == count and state["isFitted"]


@contextmanager
def running_workbench(work: Path) -> Iterator[str]:
    command = [str(Path(sys.executable).with_name("acclimate")), "label", "--no-browser", "--port=0"]
    with subprocess.Popen(
        command, cwd=work, env=environment(work), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def wait_for(url: str, condition: Callable[[dict[str, Any]], Any]) -> None:
    with httpx.Client(trust_env=False, timeout=60) as client:
        while not condition(state := client.get(f"{url}state").json()):
            if state["error"]:
                raise InputError(state["error"])
            time.sleep(0.1)


def _write(folder: Path, numbers: range, shape: tuple[int, int]) -> None:
    """Blurred, noisy patterns. Picture n has pattern n mod CLASSES."""
    patterns = np.random.default_rng(0).integers(160, size=(CLASSES, 6, 8, 3), dtype=np.uint8)
    rng = np.random.default_rng(numbers.start)
    for number in range(CLASSES):
        (folder / f"class{number}").mkdir(parents=True)
    for number in progress(numbers, f"Writing {folder.name}", len(numbers)):
        pixels = patterns[number % CLASSES] + rng.integers(96, size=(6, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize(shape, Image.Resampling.BILINEAR).save(file := io.BytesIO(), "JPEG")
        (folder / f"class{number % CLASSES}/{number}.jpg").write_bytes(file.getvalue())
