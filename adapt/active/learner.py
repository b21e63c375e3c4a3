"""The Python interface to the core. docs/python.md is its manual."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from adapt.active.adaptation import Adaptation, Fit
from adapt.active.arrays import read_test_set, write_arrays
from adapt.active.batch import Batch
from adapt.active.preparation import Preparation
from adapt.active.teaching import Teaching
from adapt.config.editing import dotted, from_keywords, render_params
from adapt.data.domains import Domain
from adapt.data.embedded import Embedded
from adapt.data.inputs import read_inputs, read_test
from adapt.data.labels import Label
from adapt.data.truth import report_strangers
from adapt.evaluation.comparison import compare
from adapt.export.assembly import export_model
from adapt.training.memo import Memo
from adapt.utils.console import warn
from adapt.utils.storage import as_path
from adapt.workspace import creation, layout
from adapt.workspace.answers import AnswerStore
from adapt.workspace.backbone_lock import BackboneLock, lock_backbone
from adapt.workspace.choice import Choice, checkpoint
from adapt.workspace.features import embedded, features_under, with_truth
from adapt.workspace.root import Workspace
from serve.errors import InputError, ParameterError
from serve.inference.model import Model
from serve.inference.predictions import Predictions
from serve.inference.runtime import open_session
from serve.utils.files import atomic, atomic_folder

Location = str | PathLike[str]

ARRAYS = Path("data")
ROWS_AT_ONCE = 512
CLASS_KEYS = (
    "data.source",
    "data.source_model",
    "data.classes",
    "data.known",
    "data.new_classes",
    "data.renamed",
)


class Learner:
    """Asks for the labels that help most, and fits a model to the answers.

    Make one with `from_folders`, `from_features` or `open`. Each takes the parameters of params.yaml as
    keywords, by their own name or in their group: `budget=60` or `query={"budget": 60}`.
    """

    def __init__(
        self, parameters: Mapping[str, Any], home: Workspace, scratch: Workspace, shared: bool = False
    ) -> None:
        """`shared`: the answers are those of the workspace `home`."""
        parameters = parameters if shared else creation.with_audit(parameters)
        self._params = params = render_params(parameters)[1]
        self._parameters, self._home, self._scratch = dict(parameters), home, scratch
        self._saved_params = params  # As its workspace writes them, where the paths may differ.
        self._inputs = read_inputs(params.data, home.root)
        self._choice = BackboneLock.of(home).choice_for(params) if shared else None
        self._built_on: Choice | None = None
        self._decided_by: list[Label] | int = 0
        self._fitted: tuple[list[Label], Fit] | None = None
        self._model: Model | None = None
        self._prepare(AnswerStore(home).read(self._inputs.classes) if shared else [])
        self._teaching = Teaching(self._core.index)
        if shared:
            self._teaching.share(home)

    @classmethod
    def from_folders(
        cls, source: Location | None, target: Location | Sequence[Location], **parameters: Any
    ) -> Self:
        """`source` has a subfolder for each class, and `target` holds the new images in any layout.

        Both take whatever `acclimate init` takes. With `source_model=PATH` or `classes=FILE`, the source
        may be None.
        """
        keywords = from_keywords(parameters | {"data.source": source, "data.target": target})
        return cls(creation.with_backbone_for_model(keywords), Workspace(Path.cwd()), _scratch())

    @classmethod
    def from_features(
        cls, xs: ArrayLike | None, ys: ArrayLike | None, pool: ArrayLike, **parameters: Any
    ) -> Self:
        """`xs` are the source's N×D features, `ys` their classes, and `pool` the new, unlabelled features.

        The pool's ids are its row numbers. Data frames' columns are matched by name. `test` may be a pair
        (features, classes), and `truth` the class of each row of the pool.
        """
        scratch, test, truth = _scratch(), parameters.pop("test", None), parameters.pop("truth", None)
        files = write_arrays(scratch / ARRAYS, xs, ys, pool, test, truth)
        return cls(from_keywords(parameters | files), Workspace(Path.cwd()), scratch)

    @classmethod
    def open(cls, workspace: Location, **parameters: Any) -> Self:
        """A learner on a workspace's data and answers. `teach` writes to its labels.csv.

        `parameters` take the place of those in params.yaml for this learner alone. They cannot change the
        classes, since the workspace must be able to read what is taught.
        """
        home = Workspace(Path(workspace).expanduser().absolute())
        params = home.params()
        stored = dict(dotted(params.model_dump(by_alias=True, exclude_defaults=True)))
        stored["backbone.name"] = params.backbone.name  # The template's default is another.
        given = creation.rebased(from_keywords(parameters), Path.cwd(), home.root)
        if key := next((key for key in CLASS_KEYS if key in given), None):
            raise ParameterError(
                f"the classes belong to the workspace; set {key} in {home / layout.PARAMS}, and open it again"
            )
        return cls(stored | given, home, _scratch(), shared=True)

    def __repr__(self) -> str:
        return f"Learner({len(self.classes)} classes, {len(self.ids):,} ids, {len(self.answers)} answers)"

    def __reduce__(self) -> NoReturn:
        # A copy would share this learner's scratch folder, and overwrite its model there.
        raise TypeError(
            "a Learner cannot be pickled or copied; use `save(folder)` and `Learner.open(folder)`"
        )

    @property
    def classes(self) -> list[str]:
        """The known classes, in the order of a prediction's `probabilities`."""
        return list(self._core.examples.classes)

    @property
    def ids(self) -> list[str]:
        """The target's examples: each image's path within its folder, or each row's number."""
        return list(self._core.examples.target.domain.ids)

    @property
    def answers(self) -> dict[str, str]:
        """What has been taught, by id."""
        return {label.id: label.label for label in self._core.index.match(self._teaching.labels()).values()}

    def query(self, count: int | None = None) -> Batch:
        """The ids of the `count` examples most worth labelling, or of all that are left if there are fewer.

        Without a count, it is the next batch of the budget, which is empty once the budget is spent.
        """
        if count is not None and (not isinstance(count, int | np.integer) or count < 0):
            raise ParameterError(f"the count must be a whole number from 0, not {count!r}")
        fit = self._fit()
        requests = self._core.next_batch(fit, count and int(count))
        self._teaching.note(requests)
        return Batch(requests, self._core.examples.target.domain)

    def teach(self, answers: Mapping[Any, Any] | Iterable[tuple[Any, Any]]) -> None:
        """Give ids a class, "unknown" (or None) or "skip". A new answer corrects an earlier one.

        If any id or class is wrong, it raises `LabelError` and takes none of the answers.
        """
        self._teaching.add(answers)

    def predict(self, inputs: Any = None) -> Predictions:
        """What the exported model says of paths, PIL images, bytes or arrays; or of rows of features.

        Without inputs, it answers for the whole target from its stored features, in the order of `ids`.
        """
        if inputs is not None:
            return self._exported().predict(inputs)
        self._exported()
        final, predictions = self._scratch / layout.FINAL, Predictions()
        features = features_under(final, self._core.examples.target, self._params)
        session = open_session(final / layout.HEAD_GRAPH, "cpu")
        names = [output.name for output in session.get_outputs()]
        for start in range(0, len(features), ROWS_AT_ONCE):
            values = session.run(names, {"features": np.array(features[start : start + ROWS_AT_ONCE])})
            predictions += Predictions.from_outputs(dict(zip(names, values, strict=True)), self.classes)
        return predictions

    def evaluate(self, test: Location | tuple[Any, Any] | None = None) -> dict[str, Any]:
        """The model's figures in percent, with the source model's under "source_only".

        `test` is a labelled folder or feature file, or a pair of features and classes. By default it is the
        learner's `test` set or `truth`. Copies of source examples and of taught examples are not scored.
        """
        self._fit()  # It may change the backbone, and with it the features.
        core, examples = self._core, self._labelled(test)
        self._exported()
        final, baseline = self._scratch / layout.FINAL, self._scratch / layout.SOURCE_ONLY
        if not baseline.exists():
            with atomic_folder(baseline) as folder:
                core.write_source_only(folder)
        fit, has_baseline = self._fit(), (baseline / layout.HEAD_GRAPH).exists()
        comparison, _ = compare(
            final / layout.HEAD_GRAPH,
            baseline / layout.HEAD_GRAPH if has_baseline else None,
            replace(examples, features=features_under(final, examples, self._params)),
            self.classes,
            asked={core.index.pool.digests[answer.row] for answer in (*fit.answers, *fit.outdated)},
            source=core.examples.source.domain.digests if core.examples.source else (),
            source_only_features=features_under(baseline, examples, self._params),
        )
        if not comparison.examples:
            raise InputError(
                "nothing is left to score: every example was taught, or is a copy of the source's"
            )
        return comparison.adapted | comparison.model_dump(exclude={"adapted"})

    def export(self, path: Location) -> Path:
        """Write the whole model as one ONNX file, for `acclimate.load` and `acclimate predict`."""
        if (file := Path(path).expanduser()).is_dir():
            raise InputError(f"{file} is a folder; name a file, such as {file / layout.MODEL.name}")
        self._exported()
        with atomic(file) as temporary:
            shutil.copyfile(self._scratch / layout.MODEL, temporary)
        return file

    def save(self, folder: Location) -> Path:
        """Make `folder` a workspace in which `dvc repro` builds this model. `teach` then writes to it too."""
        workspace = Workspace(Path(folder).expanduser().absolute())
        if self._teaching.is_shared_with(workspace):
            if workspace.params() != self._saved_params:
                raise ParameterError(
                    f"this learner's parameters are not those in {workspace / layout.PARAMS}, so `dvc repro` "
                    "would build another model. Its answers are there already. Name a new folder"
                )
            return Path(folder)
        creation.check_free(workspace.root)
        parameters = dict(self._parameters)
        for file in sorted((self._scratch / ARRAYS).glob("*.npz")):
            parameters[f"data.{file.stem}"] = str(copy := workspace / ARRAYS / file.name)
            if copy.exists():
                raise InputError(f"{copy} is there already; name another folder")
            with atomic(copy) as temporary:
                shutil.copyfile(file, temporary)
        creation.create_workspace(
            workspace.root, creation.rebased(parameters, self._home.root, workspace.root)
        )
        lock_backbone(workspace, self._scratch, self._params, self._choice)
        self._teaching.share(workspace)
        self._saved_params = workspace.params()
        return Path(folder)

    def _fit(self) -> Fit:
        """For the answers as they are now. A command may have added some to a shared workspace."""
        labels = self._teaching.labels()
        if self._fitted is None or self._fitted[0] != labels:
            self._fitted = self._model = None
            self._prepare(labels)
            self._fitted = labels, self._core.fit(labels)
        return self._fitted[1]

    def _prepare(self, labels: list[Label]) -> None:
        """Build the core, unless it stands on the backbone that `labels` choose."""
        params, inputs, scratch = self._params, self._inputs, self._scratch
        decided_by = labels if inputs.truth else checkpoint(labels)
        if self._built_on and decided_by == self._decided_by:
            return
        preparation = Preparation(params, inputs, self._home, scratch)
        self._choice = choice = preparation.choice(labels, self._choice)
        if choice.outcome != self._built_on:
            self._built_on = None  # After Ctrl-C, the next call starts again.
            preparation.backbone(choice)
            examples = preparation.examples(inputs.target, inputs.test)
            shutil.rmtree(scratch / layout.SOURCE_ONLY, ignore_errors=True)
            self._core = Adaptation(params, examples, scratch, Memo())
        self._built_on, self._decided_by = choice.outcome, decided_by

    def _exported(self) -> Model:
        fit, scratch = self._fit(), self._scratch
        if self._model is None:
            shutil.rmtree(scratch / layout.FINAL, ignore_errors=True)
            point = self._core.write_graphs(fit, scratch / layout.FINAL).operating_point
            if point and not point.is_certified:
                warn(str(point))
            export_model(scratch / layout.FINAL, scratch / layout.BACKBONE, scratch / layout.MODEL)
            self._model = Model(scratch / layout.MODEL, self._params.device)
        return self._model

    def _labelled(self, test: Location | tuple[Any, Any] | None) -> Embedded:
        examples, target = self._core.examples, self._core.examples.target.domain
        if test is None:
            if not (examples.test or examples.truth):
                raise InputError("give `evaluate` a labelled test set, since this learner has none")
            return examples.test or with_truth(examples.target, examples.truth)
        if isinstance(test, str | PathLike):
            domain = read_test(self._params.data, as_path(fspath(test)), target.columns)
            _check_test_set(domain, target, self.classes)
            return embedded(domain, "evaluated", self._params, self._scratch)
        if target.kind == "images":
            raise InputError("the test set must be the path of labelled images")
        given = read_test_set(test, target.columns)
        _check_test_set(given.domain, target, self.classes)
        return given


def _check_test_set(test: Domain, target: Domain, classes: Sequence[str]) -> None:
    if (test.kind, test.feature_size) != (target.kind, target.feature_size):
        size = target.feature_size or "labelled"
        raise InputError(f"the test set must hold {size} {target.kind}, like the target")
    report_strangers(test.path, test.labels or (), classes)


def _scratch() -> Workspace:
    """A folder for a learner's own files. It is removed with the learner."""
    scratch = Workspace(Path(tempfile.mkdtemp(prefix="acclimate-")))
    weakref.finalize(scratch, shutil.rmtree, scratch.root, ignore_errors=True)
    return scratch
