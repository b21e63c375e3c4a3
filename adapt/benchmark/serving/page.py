"""The measurements as a Markdown page."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adapt.benchmark import markdown
from adapt.benchmark.serving.bare import BATCH, BATCH_PER_CORE, LOADED_TURNS, TURN
from adapt.benchmark.serving.load import CLASSES, CLIENTS, LONE_SHARE, Agreement, Figures
from adapt.benchmark.serving.photos import PHONE, SIDE, PhonePhoto
from adapt.benchmark.serving.rivals import COMPARED_IMAGES, Rival
from adapt.benchmark.serving.servers import BATCH_DELAY_MS, Tuning
from adapt.benchmark.tables import NOT_RUN, text
from adapt.methods.auto.method import MAX_ANCHORS


class Ours(NamedTuple):
    served: Figures
    bare: Figures
    share_of_bare: float
    overhead_ms: float
    agreement: Agreement


class Results(NamedTuple):
    backbone: str
    ours: dict[str, Ours]
    """By precision."""
    stock: dict[Tuning, Figures]
    rivals: dict[str, Rival]


class Setting(NamedTuple):
    command: str
    seconds: float
    photos: Sequence[bytes]
    decoding_ms: float
    phone: PhonePhoto


def page(setting: Setting, results: Sequence[Results]) -> str:
    blocks = ["# Serving speed", f"Made by `{setting.command}` on {markdown.machine()}."]
    for one in results:
        blocks += [f"## {text(one.backbone)}", _summary(one), _details(one)]
        blocks += [_rivals(one)] if one.rivals else []
    blocks += ["## A 12-megapixel photo", _phone(setting.phone), "## Method", _method(setting)]
    return "\n\n".join(blocks) + "\n"


def _summary(results: Results) -> str:
    stock = max((figures.loaded.images_a_second for figures in results.stock.values()), default=None)
    columns = []
    for served, _, share_of_bare, overhead_ms, agreement in results.ours.values():
        rate = served.loaded.images_a_second
        column = {
            "Images a second, against the best of stock": f"{rate / stock:.2f}×" if stock else NOT_RUN,
            "HTTP against the bare session, under load": f"{share_of_bare:.0%}",
            "A lone request, beyond the bare session and decoding": f"{overhead_ms:.1f} ms",
            "Labels that differ in a batch": f"{agreement.other_labels} of {agreement.answers}",
            "Largest difference of a score in a batch": f"{agreement.largest_difference:.1g}",
        }
        columns.append(column)
    rows = ([title, *(column[title] for column in columns)] for title in columns[0])
    return markdown.table(["", *results.ours], rows)


def _details(results: Results) -> str:
    rows: dict[str, Figures] = {}
    for precision, ours in results.ours.items():
        rows |= {f"Acclimate, {precision}": ours.served, f"Bare session, {precision}": ours.bare}
    for tuning in sorted(results.stock, key=lambda one: results.stock[one].loaded, reverse=True):
        rows["Stock, {} × {} threads, batch {}".format(*tuning)] = results.stock[tuning]
    speeds = ["1 client: images/s", "p50 ms", "p99 ms", f"{CLIENTS} clients: images/s", "p50 ms", "p99 ms"]
    return markdown.table(
        ["", *speeds, "Memory, MB", "Ready, s"],
        (
            [name, *(f"{value:.1f}" for value in (*lone, *loaded)), f"{megabytes:.0f}", f"{ready:.1f}"]
            for name, (lone, loaded, megabytes, ready) in rows.items()
        ),
    )


def _rivals(results: Results) -> str:
    header = ["int8 by", "ms an image, on one core", "Quantisation noise", "Largest difference in a batch"]
    rows = (
        [name, f"{ms:.1f}", f"{noise:.0%}", f"{gap:.1g}"] for name, (ms, noise, gap) in results.rivals.items()
    )
    return markdown.table(header, rows)


def _phone(photo: PhonePhoto) -> str:
    others = {"A full decode and the same resize": photo.full_and_resize_ms, "A full decode": photo.full_ms}
    rows = [(name, f"{ms:.0f}", f"{photo.ours_ms / ms:.0%}") for name, ms in others.items()]
    table = markdown.table(["", "ms", "Ours, as a share"], [("Acclimate", f"{photo.ours_ms:.0f}", ""), *rows])
    return f"A generated {PHONE[0]}×{PHONE[1]} JPEG of {photo.megabytes:.1f} MB, on one core.\n\n{table}"


def _method(setting: Setting) -> str:
    kilobytes = np.median([len(photo) for photo in setting.photos]) / 1000
    return f"""\
- One server runs at a time and shares its cores with the clients: {CLIENTS} clients for {setting.seconds:g} s, then one for {LONE_SHARE * setting.seconds:g} s.
  Each figure comes from one run, so distrust small gaps. With so few requests, p99 is close to the slowest.
- All get the same {len(setting.photos)} images at {SIDE}×{SIDE}. The median file has {kilobytes:.0f} kB and takes {setting.decoding_ms:.1f} ms to decode.
- **Acclimate** serves an `auto` head with {CLASSES} classes and {MAX_ANCHORS:,} anchors, fitted on generated features, on the CPU
  and without auth. Whether int8 passes its check on a pool is not tested here.
- **Stock** is the backbone and a linear head in eager PyTorch, behind TorchServe's `image_classifier` handler with a
  batch delay of {BATCH_DELAY_MS} ms. Every setting that was tried is listed, as workers × threads.
- **The bare session** runs our graph on decoded images, without HTTP. Under load it uses the faster of batches of {BATCH} on
  all cores and batches of {BATCH_PER_CORE} on each core.
- The server and the bare session take turns for the two rows that compare them: {LOADED_TURNS} turns under load, and turns of
  {TURN} images for a lone request's extra time, which is a median.
- `--rivals` compares quantisers on {COMPARED_IMAGES} of the images, with the same calibration images and [measure of noise](../onnx.md#int8).
  OpenVINO is included if `openvino` and `nncf` are installed.
- Memory is resident memory summed over processes. Ready is the time from launch until the model has loaded."""  # noqa: E501
