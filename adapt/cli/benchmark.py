"""`acclimate benchmark`."""

import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from adapt.cli.scale import scale
from serve.errors import InputError
from serve.utils.files import write_whole

SERVED_BACKBONES = ("google/siglip-base-patch16-224", "facebook/dinov2-small", "timm/resnet50.a1_in1k")

Data = Annotated[
    Path | None,
    typer.Option(
        exists=True, file_okay=False, metavar="DIR", help="Holds the data sets; else they are downloaded."
    ),
]
Output = Annotated[Path | None, typer.Option(file_okay=False, metavar="DIR", help="Write the pages here.")]
Seeds = Annotated[int, typer.Option(min=1, max=1000, help="Runs on each data set.")]


class _StudiesByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = args and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if named else ["studies", *args])


benchmark = typer.Typer(
    cls=_StudiesByDefault,
    help="Measure accuracy or speed. `benchmark STUDY...` is short for `benchmark studies STUDY...`.",
)


@benchmark.command("studies")
def compare_methods(
    studies: Annotated[
        list[str] | None,
        typer.Argument(metavar="[STUDY]...", help="Packaged studies by name, or .yaml files."),
    ] = None,
    data: Data = None,
    output: Output = None,
    rerun: Annotated[
        list[str] | None, typer.Option(metavar="METHOD", help="First drop all of this method's stored runs.")
    ] = None,
    stored_only: Annotated[
        bool, typer.Option("--stored-only", help="Run nothing, and mark what is missing as not run.")
    ] = False,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes CUDA where it is available.")
    ] = "auto",
    suite: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="In place of a study. One table each.")
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="With --suite: one row each.")
    ] = None,
    strategy: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="With --suite: one row for each method.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, max=1000, help="With --suite: how many; 3 by default.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="With --suite: any key of a study's table."),
    ] = None,
) -> None:
    """Compare methods on public data. An interrupted benchmark goes on where it stopped."""
    from adapt.benchmark.ad_hoc import ad_hoc_study
    from adapt.benchmark.runner import Job, run_jobs
    from adapt.benchmark.study import load_study, packaged_studies, study_path

    if studies and (suite or method or strategy or seeds or settings):
        raise InputError(
            "a study holds its own settings; leave out --suite, --method, --strategy, --seeds and --set"
        )
    if studies:
        paths = {name: study_path(name) for name in studies}
        jobs = [
            Job(path.stem, load_study(path), shlex.quote(path.name if Path(name).suffix else path.stem))
            for name, path in paths.items()
        ]
    elif suite:
        given = {
            "suite": suite,
            "method": method,
            "strategy": strategy,
            "seeds": seeds and [seeds],
            "set": settings,
        }
        words = [
            word
            for key, values in given.items()
            for value in values or ()
            for word in (f"--{key}", str(value))
        ]
        study = ad_hoc_study(suite, method or [], strategy or [], seeds or 3, settings or [])
        jobs = [Job("benchmark", study, shlex.join(words))]
    else:
        raise InputError(f"name a study ({', '.join(packaged_studies())}) or a .yaml file, or give --suite")
    run_jobs(jobs, data, output, rerun or [], stored_only, device)


@benchmark.command()
def serving(
    backbone: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="One section each. SigLIP-B, DINOv2-S and ResNet-50 by default."),
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, metavar="DIR", help="Send these; else generated photos."),
    ] = None,
    output: Output = None,
    seconds: Annotated[float, typer.Option(min=0.1, max=3600, help="Of load on each server.")] = 6,
    port: Annotated[int, typer.Option(help="The servers take it and the next two.")] = 18080,
    stock: Annotated[bool, typer.Option(help="Measure TorchServe's stock handler too.")] = True,
    rivals: Annotated[bool, typer.Option("--rivals", help="Compare other quantisers too.")] = False,
) -> None:
    """Time our server beside stock TorchServe and a bare session. Run it on an idle machine."""
    from adapt.benchmark.serving.runner import run_benchmark

    run_benchmark(backbone or SERVED_BACKBONES, images, output, seconds, port, stock, rivals)


@benchmark.command()
def rounds(
    source: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    target: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    output: Output = None,
) -> None:
    """Time a round of labeling. TARGET has a subfolder for each class, which stands in for the person."""
    from adapt.benchmark.rounds import rounds_page

    _publish(rounds_page(source, target), "rounds.md", output)


@benchmark.command()
def workbench(
    pool: Annotated[
        list[int] | None, typer.Option(min=100, help="Pictures. May be repeated.", show_default="10000")
    ] = None,
    output: Output = None,
) -> None:
    """Time `acclimate label` in Chromium. It needs Playwright."""
    from adapt.benchmark.workbench.timing import timing_page

    _publish(timing_page(pool or [10_000]), "workbench.md", output)


@benchmark.command()
def first_run(
    photos: Annotated[Path, typer.Argument(exists=True, file_okay=False)], output: Output = None
) -> None:
    """Time the first question and the embedding. PHOTOS has a subfolder for each class."""
    from adapt.benchmark.first_run import first_run_page

    _publish(first_run_page(photos), "first-run.md", output)


@benchmark.command()
def person(data: Data = None, seeds: Seeds = 3, output: Output = None) -> None:
    """Simulate a person at the workbench: confirming in bulk, and reviewing."""
    from adapt.benchmark.workbench.person import person_page

    _publish(person_page(data, seeds), "person.md", output)


@benchmark.command()
def production(data: Data = None, seeds: Seeds = 3, output: Output = None) -> None:
    """Check the audit's interval, the promised precision, the advice to stop and the drift alarm."""
    from adapt.benchmark.production.page import production_page

    _publish(production_page(data, seeds), "production.md", output)


def _publish(page: str, name: str, output: Path | None) -> None:
    print(page)
    if output:
        write_whole(output / name, page)


benchmark.command()(scale)
