"""Where a workspace keeps its files, relative to its root. dvc.yaml names the same paths."""

from pathlib import Path

from adapt import data
from adapt.export import BACKBONE_GRAPH as BACKBONE_GRAPH
from adapt.export import HEAD_GRAPH as HEAD_GRAPH
from serve.handlers import ROUTES

# What people made. No stage writes these.
PARAMS = Path("params.yaml")
LABELS = Path("labels.csv")
CAPTURED = Path(data.CAPTURED)
"""Served images that have joined the pool."""
RELEASES = Path("model_store/releases")
RELEASE_RECORD = Path("model_store/releases.json")

# What commands keep for themselves: keys, logs and checkpoints.
STATE = Path(".acclimate")
CHECKPOINTS = STATE / "checkpoints"
CAPTURE = STATE / "capture"
MEMO = STATE / "memo"
"""Results that do not depend on the answers. It is safe to delete."""
PIPELINE = Path("dvc.yaml")
DVC_LOCK = Path("dvc.lock")
BACKBONE_LOCK = Path("backbone.lock")
"""The revision of each backbone that this workspace has fetched."""

# What the stages hand to each other.
ARTIFACTS = Path("artifacts")
FINGERPRINTS = Path("artifacts/fingerprints")
DATA = Path("artifacts/data")
CLASSES = DATA / "classes.json"
DESCRIPTIONS = DATA / "descriptions.json"
KIND = DATA / "kind.txt"
TRUTH = DATA / "truth.json"
BACKBONE = Path("artifacts/backbone")
FEATURES = Path("artifacts/features")
SOURCE_MODEL = Path("artifacts/source_model")
OWN_MODEL = SOURCE_MODEL / "own"
"""The model that the user gave, where another backbone has taken its place."""
ADAPTED = Path("artifacts/adapted")
RUN = ADAPTED / "run.json"
HISTORY = ADAPTED / "history.npz"
FINAL = ADAPTED / "final"
SOURCE_ONLY = ADAPTED / "source_only"
SCORES = Path("artifacts/scores")

KEY_FILE = "inputs.txt"
"""In the backbone's and the source model's folder: a hash of all that it was made from."""
CHOICE = BACKBONE / "choice.json"
SERVED_GRAPH = BACKBONE / BACKBONE_GRAPH

# What the user takes away.
CANDIDATE = Path("model_store/candidate")
MODEL = CANDIDATE / "model.onnx"
ARCHIVES = tuple(CANDIDATE / f"{route}.mar" for route in ROUTES)
METRICS = Path("reports/metrics.json")
CURVE = Path("reports/rounds.csv")
QUERIES = Path("reports/queries.csv")
TO_LABEL = Path("reports/to_label.csv")
LABELING_PAGE = Path("reports/label.html")
REPORT = Path("reports/index.html")
