"""The whole benchmark, one backbone and one server at a time."""

import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from adapt.benchmark.serving import photos
from adapt.benchmark.serving.bare import lone_overhead_ms, measure_bare, share_of_bare
from adapt.benchmark.serving.load import agreement, measure
from adapt.benchmark.serving.models import write_workspaces
from adapt.benchmark.serving.page import Ours, Results, Setting, page
from adapt.benchmark.serving.rivals import compare_quantisers
from adapt.benchmark.serving.servers import our_server, stock_server, tunings, write_archive
from adapt.models.backbones import Backbone, pretrained_backbone
from adapt.utils.console import say
from adapt.workspace import layout
from serve.errors import InputError
from serve.inference.images import decode
from serve.server.preflight import check_java, check_ports
from serve.utils.files import write_whole

PAGE = "serving.md"


def run_benchmark(
    names: Sequence[str],
    images: Path | None,
    output: Path | None,
    seconds: float,
    port: int,
    stock: bool,
    rivals: bool = False,
) -> None:
    if stock and not find_spec("captum"):
        raise InputError(
            "TorchServe's stock handler needs captum; install acclimate[benchmark], or give --no-stock"
        )
    check_java()
    check_ports(port)
    backbones = [pretrained_backbone(name, photos.SIDE) for name in names]
    sent = photos.choose(images)
    # A local path would tell the page's readers about this machine.
    shown = [Path(name).name if Path(name).is_dir() else name for name in names]
    words = [f"--backbone {name}" for name in shown]
    words += ["--images DIR"] if images else []
    words += [] if stock else ["--no-stock"]
    words += ["--rivals"] * rivals
    command = f"acclimate benchmark serving {' '.join(words)} --seconds {seconds:g}"
    setting = Setting(command, seconds, sent, photos.decoding_ms(sent), photos.phone_photo())
    finished = []
    for name, backbone in zip(shown, backbones, strict=True):
        finished.append(results := Results(name, {}, {}, {}))
        with tempfile.TemporaryDirectory() as folder:
            for step in [_measure_ours, *[_measure_stock] * stock, *[_measure_rivals] * rivals]:
                step(backbone, setting, port, Path(folder), results)
                if output:  # After each step, so that an interruption loses little.
                    write_whole(output / PAGE, page(setting, finished))
    if output:
        say(f"Wrote {output / PAGE}")
    else:
        print(page(setting, finished))


def _measure_ours(backbone: Backbone, setting: Setting, port: int, folder: Path, results: Results) -> None:
    say(f"Exporting {results.backbone}")
    images = np.stack([decode(photo, photos.SIDE) for photo in setting.photos])
    for precision, workspace in write_workspaces(backbone, images, folder).items():
        model = workspace / layout.MODEL
        bare = measure_bare(model, images, setting.seconds)
        say(f"Bare session, {precision}: {bare.loaded.images_a_second:.1f} images a second")
        with our_server(workspace, port) as server:
            served, lone, loaded = measure(server, setting.photos, setting.seconds)
            overhead = lone_overhead_ms(server.url, model, setting.photos, setting.seconds)
            share = share_of_bare(server.url, model, setting.photos, setting.seconds)
        results.ours[precision] = Ours(served, bare, share, overhead, agreement(lone, loaded, len(images)))
        say(f"Acclimate, {precision}: {served.loaded.images_a_second:.1f} images a second")


def _measure_rivals(backbone: Backbone, setting: Setting, _: int, folder: Path, results: Results) -> None:
    images = np.stack([decode(photo, photos.SIDE) for photo in setting.photos])
    results.rivals.update(compare_quantisers(backbone, images, folder))


def _measure_stock(backbone: Backbone, setting: Setting, port: int, folder: Path, results: Results) -> None:
    write_archive(backbone, folder)
    for tuning in tunings():
        with stock_server(folder, tuning, port) as server:
            figures = results.stock[tuning] = measure(server, setting.photos, setting.seconds)[0]
        say(f"Stock, {tuning}: {figures.loaded.images_a_second:.1f} images a second")
