"""What one round of labeling costs a person in waiting, and a workspace in disk space."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from adapt.active.learner import Learner
from adapt.benchmark import markdown
from adapt.benchmark.scale.commands import run
from adapt.config.params import DINOV2
from adapt.data.tables import read_table, write_table
from adapt.utils.names import UNKNOWN_NAME
from adapt.workspace import layout
from adapt.workspace.root import Workspace

BATCH, ROUNDS = 16, 5
CLASSES, FEATURES = 31, 384
POOLS = (3000, 10_000)


def rounds_page(source: Path, target: Path) -> str:
    """`target` has a subfolder for each class, which stands in for the person."""
    rows = [(f"`teach` then `query`, a pool of {size:,}", f"{_python_round(size):.2f} s") for size in POOLS]
    with tempfile.TemporaryDirectory() as folder:
        rows += _pipeline_rounds(Workspace(Path(folder, "work")), source.absolute(), target.absolute())
    return (
        "# The cost of a round\n\n"
        f"Made by `acclimate benchmark rounds SOURCE TARGET` on {markdown.machine()}. Times are medians "
        f"of {ROUNDS} rounds of {BATCH} labels, with DINOv2-S. The Python rounds use generated "
        f"vectors of {FEATURES} features in {CLASSES} classes. Linked files count once towards a size.\n\n"
        f"{markdown.table(('Measure', 'Result'), rows)}\n"
    )


def _python_round(size: int) -> float:
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(CLASSES, FEATURES))
    ys, truth = (rng.integers(CLASSES, size=count) for count in (20 * CLASSES, size))
    xs, pool = (centres[labels] + 3 * rng.normal(size=(len(labels), FEATURES)) for labels in (ys, truth))
    learner = Learner.from_features(xs, ys, pool + rng.normal(size=FEATURES))
    batch, seconds = learner.query(BATCH), []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        learner.teach({row: truth[int(row)] for row in batch})
        batch = learner.query(BATCH)
        seconds.append(time.perf_counter() - start)
    return median(seconds)


def _pipeline_rounds(workspace: Workspace, source: Path, target: Path) -> list[tuple[str, str]]:
    root, answers, plan = workspace.root, workspace.root.with_name("answers.csv"), ROUNDS + 1
    data = ("--source", source, "--target", target, "--backbone", DINOV2)
    run(root, "acclimate", "init", ".", *data, "--budget", BATCH * plan, "--rounds", plan)
    first, seconds, sizes = run(root, "dvc", "repro").seconds, [], []
    for _ in range(ROUNDS):
        said = {
            row["id"]: row["id"].partition("/")[0] for row in read_table(workspace / layout.TO_LABEL, ["id"])
        }
        known = workspace.classes()
        rows = ((name, label if label in known else UNKNOWN_NAME) for name, label in said.items())
        write_table(answers, ("id", "label"), rows)
        run(root, "acclimate", "labels", "import", answers)
        seconds.append(run(root, "dvc", "repro").seconds)
        sizes.append(_size(root) / (workspace / layout.MODEL).stat().st_size)
    commands = {
        "import acclimate": (sys.executable, "-c", "import acclimate"),
        "acclimate status": ("acclimate", "status"),
    }
    return [
        (
            f"The first `dvc repro`, {len(workspace.embedded('source') or ()):,} source photos",
            f"{first:.0f} s",
        ),
        (
            f"`dvc repro` after an import, {len(workspace.target()):,} target photos",
            f"{median(seconds):.1f} s",
        ),
        *(
            (f"`{name}`", f"{median(run(root, *command).seconds for _ in range(ROUNDS)):.2f} s")
            for name, command in commands.items()
        ),
        ("The workspace after one round, in multiples of model.onnx", f"{sizes[0]:.1f}"),
        ("What each further round adds", f"{(sizes[-1] - sizes[0]) / (ROUNDS - 1):.2f}"),
    ]


def _size(folder: Path) -> int:
    return sum({status.st_ino: status.st_size for status in map(Path.stat, folder.rglob("*"))}.values())
