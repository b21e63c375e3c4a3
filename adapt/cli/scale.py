"""`acclimate benchmark scale`."""

from pathlib import Path
from typing import Annotated

from typer import Option

CLASSES, MANY_CLASSES = 50, 1000


def scale(
    data: Annotated[
        Path | None,
        Option(exists=True, file_okay=False, metavar="DIR", help="Holds Office-31; else it is downloaded."),
    ] = None,
    output: Annotated[
        Path | None, Option(file_okay=False, metavar="DIR", help="Write scale.md here.")
    ] = None,
    largest: Annotated[
        int, Option(min=100_000, help="The largest pool; a tenth and a hundredth of it run too.")
    ] = 1_000_000,
    seeds: Annotated[int, Option(min=1, max=100, help="How many, for the HOS.")] = 3,
) -> None:
    """Time `dvc repro` on large pools. It wants an idle machine, half an hour and 6 GB of temporary files."""
    from adapt.benchmark.scale.page import page
    from adapt.benchmark.scale.runner import measure_folders, measure_pools, real_variation
    from serve.utils.files import write_whole

    small, middle = largest // 100, largest // 10
    cases = [(pool, CLASSES, seeds) for pool in (small, middle, largest)]
    pools = measure_pools(real_variation(data), [*cases, (middle, MANY_CLASSES, 1)])
    command = f"acclimate benchmark scale --data DIR --largest {largest} --seeds {seeds}"
    text = page(pools, measure_folders([small, middle]), command)
    print(text, end="")
    if output:
        write_whole(output / "scale.md", text)
