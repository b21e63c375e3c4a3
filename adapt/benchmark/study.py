"""A study file: its tables, whose columns and rows override the table's and the study's settings."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from adapt.benchmark.figures import FIGURES
from adapt.benchmark.local_data import feature_files_digest, has_published_shots
from adapt.benchmark.runs import Run, Setup, one_of, spelling
from adapt.benchmark.suites import SUITES
from adapt.config.base import Settings
from adapt.config.params import read_yaml
from adapt.utils.names import suggestion
from serve.errors import InputError
from serve.utils.files import read_lines

PACKAGED = Path(__file__).with_name("studies")
PROTOCOLS = ("rest", "held-out")


def _figure(text: str) -> str:
    return spelling(text, [name.replace("_", "-") for name in FIGURES], "a figure").replace("-", "_")


def _seeds(value: Any) -> Any:
    return list(range(value)) if isinstance(value, int) and value <= 1000 else value


Several = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Distinct = AfterValidator(lambda values: list(dict.fromkeys(values)))
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Layer(Setup, frozen=True):
    title: str = ""
    tasks: Annotated[list[str], Field(min_length=1), Several] = Field(["all"])
    seeds: Annotated[list[Seed], Field(min_length=1), BeforeValidator(_seeds), Distinct] = Field([0, 1, 2])


class Reference(Settings, frozen=True):
    figure: str
    protocol: str


class Row(Layer, frozen=True):
    reference: Reference | None = None


class Column(Layer, frozen=True):
    protocols: Annotated[
        list[Annotated[str, one_of(PROTOCOLS, "a protocol")]], Field(min_length=1), Several, Distinct
    ] = Field(["rest"])
    figures: Annotated[
        list[Annotated[str, AfterValidator(_figure)]], Field(min_length=1), Several, Distinct
    ] = Field(["headline"])


class Table(Column, frozen=True):
    rows: list[Row] = Field(min_length=1)
    columns: list[Column] = Field([Column()], min_length=1)
    source_only: bool = True
    per_task: bool = False
    plot: bool = False
    notes: str = ""


class Study(Column, frozen=True):
    version: int = Field(1, ge=1, le=1)
    tables: list[Table] = Field(min_length=1)
    notes: str = ""


class Cell(NamedTuple):
    """The runs behind one row of one column, under one protocol."""

    column: Column
    """With the study's and the table's settings."""
    protocol: str
    runs: dict[str, list[Run]]
    """For each task, one run a seed."""

    def every_run(self) -> list[Run]:
        return [run for runs in self.runs.values() for run in runs]


class Plan(NamedTuple):
    table: Table
    rows: list[tuple[Row, list[Cell]]]


def packaged_studies() -> list[str]:
    return sorted(path.stem for path in PACKAGED.glob("*.yaml"))


def study_path(name: str) -> Path:
    """A name that ends in .yaml or .yml is a file, and any other a packaged study."""
    if Path(name).suffix.lower() in (".yaml", ".yml"):
        if not Path(name).is_file():
            raise InputError(f"the study {name} does not exist; check the path")
        return Path(name)
    try:
        return PACKAGED / f"{spelling(name, packaged_studies(), 'a study')}.yaml"
    except ValueError:
        hint = suggestion(name, packaged_studies())
        raise InputError(f"{name!r} is not a packaged study or a .yaml file. {hint}") from None


def load_study(path: Path) -> Study:
    return Study.parse(read_yaml("".join(read_lines(path)), path.name), path.name)


def plan(study: Study, data: Path | None) -> list[Plan]:
    """Every table's runs. A mistake in any of them is reported before the first one starts."""
    plans = []
    for number, table in enumerate(study.tables, 1):
        rows = list(table.rows)
        if table.source_only and all(row.method != "source-only" for row in rows):
            unset = {"rule": None, "threshold": None, "known_loss": None}
            rows.insert(
                0, Row.parse({"title": "Source only", "method": "source-only", "open_set": unset}, "")
            )
        planned = []
        for row in rows:
            try:
                planned.append((row, _cells(study, table, row, data)))
            except (ValueError, InputError) as error:
                raise InputError(f"table {number}, row {row.title or row.method!r}: {error}") from None
        plans.append(Plan(table, planned))
    return plans


def merged(*layers: Layer) -> dict[str, Any]:
    """Later layers win. Groups of settings are merged key by key, but options stay with their method."""
    values: dict[str, Any] = {}
    for layer in layers:
        own = layer.model_dump(exclude_unset=True, include=set(Column.model_fields) - {"title"})
        if "method" in own and own["method"] != values.get("method", own["method"]):
            values.pop("options", None)
        if own.get("method") == "source-only":
            values.pop("options", None)
        for key, value in own.items():
            values[key] = values.get(key, {}) | value if isinstance(value, dict) else value
    return values


def _cells(study: Study, table: Table, row: Row, data: Path | None) -> list[Cell]:
    cells = []
    for own in table.columns:
        column = Column.parse(merged(study, table, own) | {"title": own.title}, "the merged settings")
        layer = Column.parse(merged(study, table, own, row), "the merged settings")
        setup = layer.model_dump(exclude_unset=True, include=set(Setup.model_fields))
        held_out = SUITES[column.suite].field and "protocols" not in column.model_fields_set
        for protocol in ["held-out"] if held_out else column.protocols:
            runs = {
                task: [
                    _run(setup | {"task": task, "seed": seed, "protocol": protocol}, data)
                    for seed in layer.seeds
                ]
                for task in SUITES[layer.suite].tasks(layer.tasks)
            }
            cells.append(Cell(column, protocol, runs))
    return cells


def _run(values: dict[str, Any], data: Path | None) -> Run:
    run = Run.of(values)
    found: dict[str, Any] = {"published_shots": has_published_shots(run, data)}
    if SUITES[run.suite].field and not values.keys() & {"backbone", "image_size", "precision", "finetune"}:
        found["feature_files"] = feature_files_digest(run, data)
    return run.model_copy(update=found)
