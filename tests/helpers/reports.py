"""What the earlier stages leave in a workspace, written directly."""

from contextlib import chdir

import numpy as np
from PIL import Image

from adapt.data.domains import Domain
from adapt.data.embedded import Embedded
from adapt.data.labels import Label
from adapt.data.tables import write_table
from adapt.evaluation.metrics import score
from adapt.evaluation.results import Comparison, Results
from adapt.evaluation.scores import UNSCORED, Scores
from adapt.query.budget import Budget
from adapt.stages import report
from adapt.workspace import layout
from adapt.workspace.run_record import Request, RunRecord
from serve.utils.files import file_digest

AWKWARD_NAMES = [
    "</script><script>alert(1)</script>",
    "<!--<script>",
    '"><img src=x onerror=alert(1)>',
    "=1+1",
    "'=1",
    'it\'s, a; "b"',
    "$\\frac{ {{7*7}}$",
    "猫",
    "قطة",
    "007",
]


def images(folder, names):
    """A domain of small pictures, each of its own colour."""
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (12, 8), (40 * number % 256, number, 90)).save(folder / name, "png")
    digests = [file_digest(folder / name) for name in names]
    return Domain(kind="images", path=folder, ids=list(names), digests=digests, labels=None)


def feature_rows(path, count):
    ids, digests = [f"row{row}" for row in range(count)], [f"{row:064x}" for row in range(count)]
    return Domain(kind="features", path=path, ids=ids, digests=digests, labels=None)


def record(domain, classes, *, answers=(), batch=(), audit=(), number=2, simulated=False):
    """`batch` and `audit` are rows. The model guesses the last class for each."""
    requests = [
        Request(
            id=domain.ids[row],
            sha256=domain.digests[row],
            round=number,
            kind="audit" if row in audit else "query",
            guess=classes[-1],
            confidence=0.9,
            certainty=0.62,
            known_score=0.7,
            query_score=0.5,
        )
        for row in batch
    ]
    budget = Budget(len(answers) + len(requests), 2, len(audit))
    return RunRecord(
        classes=classes, method="auto", simulated=simulated, budget=budget, answers=answers, batch=requests
    )


def report_of(
    root,
    *,
    classes=("cat", "dog"),
    new=2,
    pool=12,
    names=None,
    source_size=8,
    asked=2,
    open_audit=(),
    truth=True,
    test=False,
    threshold=0.4,
    **figures,
):
    """Run the stage, and return the report's path.

    Rows take the known and the `new` classes in turn, and the last row is called the wrong class.
    With `names` the target holds images. The first rows were `asked`.
    """
    classes, rng = list(classes), np.random.default_rng(0)
    domain = images(root / "night", names) if names else feature_rows(root / "night.npz", pool)
    kinds = np.arange(len(domain)) % (len(classes) + new)
    true = np.where(kinds < len(classes), kinds, -1)
    called = true.copy() if threshold else true.clip(0)
    called[-1] = (called[-1] + 1) % len(classes)
    features = rng.normal(size=(len(classes) + new, 8))[kinds] + 0.02 * rng.normal(size=(len(kinds), 8))
    scores = Scores(
        label=called,
        nearest=kinds % len(classes),
        probability=np.ones(len(kinds)),
        certainty=np.linspace(1, 0.5, len(kinds)),
        known_score=np.where(called < 0, 0.1, 0.9),
        threshold=np.full(len(kinds), threshold),
        query_score=np.linspace(0, 1, len(kinds)),
        truth=true,
    )
    scored = (np.arange(len(true)) >= asked) & truth

    def compare(rows):
        baseline = score(0 * true[rows], true[rows]) if source_size in (8, None) else None
        return Comparison(examples=rows.sum(), adapted=score(called[rows], true[rows]), source_only=baseline)

    results = Results(
        model_version="0123456789ab",
        labels=asked,
        threshold=threshold,
        called_unknown=100 * (called < 0).mean(),
        target=compare(scored) if scored.any() else None,
        test=compare(np.ones(len(true), bool)) if test else None,
        **figures,
    )
    answers = [
        Label(domain.ids[row], [*classes, "unknown"][true[row]], 1, "query", domain.digests[row])
        for row in range(asked)
    ]
    run = record(domain, classes, answers=answers, batch=open_audit, audit=open_audit, simulated=truth)
    with chdir(root):
        Embedded(domain, features.astype(np.float32)).save(layout.FEATURES / "target")
        if source_size:
            source = rng.normal(size=(len(domain) // 4 + 2, source_size)).astype(np.float32)
            Embedded(feature_rows(root / "day", len(source)), source).save(layout.FEATURES / "source")
        for folder in (layout.SCORES, layout.ADAPTED, layout.METRICS.parent):
            folder.mkdir(parents=True, exist_ok=True)
        scores._replace(truth=np.where(scored, true, UNSCORED)).save(layout.SCORES / "target.npz")
        if test:
            scores.save(layout.SCORES / "test.npz")
        layout.RUN.write_text(run.model_dump_json(), encoding="utf-8")
        layout.METRICS.write_text(results.model_dump_json(exclude_none=True))
        curve = [(labels, 30, 80 if truth or test else "", "") for labels in sorted({0, asked})]
        write_table(layout.CURVE, ("labels", "called_unknown", "accuracy", "hos"), curve)
    return run_stage(root)


def run_stage(root):
    with chdir(root):
        report.run(None)
    return root / layout.REPORT
