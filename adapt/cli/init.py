"""`acclimate init`."""

import shlex
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from adapt.utils.console import say, warn
from serve.errors import InputError

if TYPE_CHECKING:
    from adapt.config.params import Params

Text = str | None


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The workspace to make.")],
    target: Annotated[
        list[str], Option(metavar="PATH", help="The new images, or a feature file. May be repeated.")
    ],
    source: Annotated[
        Text, Option(metavar="PATH", help="A subfolder for each class, or a feature file.")
    ] = None,
    source_model: Annotated[
        Text, Option(metavar="PATH", help="A source model, in place of --source.")
    ] = None,
    classes: Annotated[
        Text, Option(metavar="FILE", help="Class names, one on each line. With them, no source is needed.")
    ] = None,
    truth: Annotated[
        Text, Option(metavar="PATH", help="The target's labels, to simulate the rounds.")
    ] = None,
    test: Annotated[Text, Option(metavar="PATH", help="A labelled target set that is only scored.")] = None,
    method: Annotated[Text, Option(metavar="NAME", help="A training method.", show_default="auto")] = None,
    backbone: Annotated[
        Text,
        Option(metavar="NAME", help="fast, a Hugging Face name or a folder.", show_default="auto"),
    ] = None,
    finetune: Annotated[bool, Option("--finetune", help="Train the backbone too.")] = False,
    closed_set: Annotated[bool, Option("--closed-set", help='Never answer "unknown".')] = False,
    seed: Annotated[int | None, Option(help="For every random choice.", show_default="0")] = None,
    budget: Annotated[
        float | None, Option(help="Labels to ask for: a share below 1, else a count.", show_default="0.05")
    ] = None,
    rounds: Annotated[int | None, Option(help="Batches to ask them in.", show_default="5")] = None,
    shots: Annotated[int | None, Option(help="Draw this many labels a class from the truth instead.")] = None,
    preset: Annotated[Text, Option(metavar="NAME", help="Start from a paper's full recipe.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any key of params.yaml. May be repeated."),
    ] = None,
) -> None:
    """Make DIR a workspace, in which `dvc repro` builds a model for your data."""
    from adapt.config.editing import render_params
    from adapt.workspace import creation

    creation.check_free(folder)
    if source and source_model:
        raise InputError("give only one of --source and --source-model")
    if not (source or source_model or classes):
        raise InputError("give --source, --source-model, or the class names with --classes")
    if source_model and backbone:
        raise InputError("a source model brings its own backbone; leave --backbone out")
    flags = {
        "data.source": source,
        "data.source_model": source_model,
        "data.classes": classes,
        "data.target": target if len(target) > 1 else target[0],
        "data.truth": truth,
        "data.test": test,
        "method.name": method,
        "backbone.name": backbone,
        "backbone.finetune": finetune or None,
        "open_set.enabled": False if closed_set else None,
        "seed": seed,
        "query.budget": int(budget) if budget is not None and budget.is_integer() else budget,
        "query.rounds": rounds,
        "query.shots": shots,
    }
    changes = creation.preset(preset) if preset else {}
    changes |= {key: value for key, value in flags.items() if value is not None}
    changes |= dict(map(_parse_setting, settings or ()))
    params = render_params(changes)[1]
    has_pictures = _check(params)
    next_step = "acclimate label" if has_pictures and not params.data.truth else "dvc repro"
    creation.create_workspace(folder, creation.rebased(changes, Path(), folder))
    say(f"Made the workspace. Next:\n\n  cd {shlex.quote(str(folder))}\n  {next_step}")
    if shutil.which("acclimate") is None:
        warn("the pipeline calls `acclimate`, which is not on PATH; activate its virtual environment first")


def _parse_setting(text: str) -> tuple[str, Any]:
    from adapt.config.params import read_yaml

    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text} has no value; write it as KEY=VALUE, such as query.strategy=margin")
    return key.strip(), read_yaml(value, f"--set {text}")


def _check(params: "Params") -> bool:
    """Say now what `dvc repro` would stop on, and whether there are pictures. `pull` fetches a public set."""
    from adapt.config.params import MethodChoice
    from adapt.data.inputs import read_inputs, warn_of_unequal_sizes

    source_size = target_size = 0
    if params.data.dataset is None:
        inputs = read_inputs(params.data)
        say(inputs.summary())
        if inputs.target.kind == "features" and params.backbone.finetune:
            raise InputError("feature files have no backbone to fine-tune; leave --finetune out")
        source_size, target_size = (inputs.source or inputs.target).feature_size, inputs.target.feature_size
    # The default method works on any data, and knowing that needs no PyTorch.
    if params.method != MethodChoice():
        from adapt.active.checks import check_method
        from adapt.methods.needs import Situation

        situation = Situation(
            has_source_data=params.data.source is not None,
            source_size=source_size,
            target_size=target_size,
            finetune=params.tunes_every_fit,
            known_loss=params.open_set.known_loss is not None,
        )
        check_method(params, situation)
    warn_of_unequal_sizes(source_size, target_size)
    return not target_size
