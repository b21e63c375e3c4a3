"""`acclimate init`."""

import shlex
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from adapt.utils.console import say, warn
from adapt.utils.names import first_few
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
        Text,
        Option(metavar="PATH", help="A subfolder for each class, a table of files and labels, or features."),
    ] = None,
    source_model: Annotated[
        Text, Option(metavar="PATH", help="Your own classifier, in place of --source.")
    ] = None,
    architecture: Annotated[Text, Option(metavar="NAME", help="Of a state dict, such as resnet18.")] = None,
    classes: Annotated[
        Text, Option(metavar="FILE", help="Class names, one on each line. A model's go in its order.")
    ] = None,
    truth: Annotated[
        Text, Option(metavar="PATH", help="The target's labels, to simulate the rounds.")
    ] = None,
    test: Annotated[Text, Option(metavar="PATH", help="A labelled target set that is only scored.")] = None,
    method: Annotated[Text, Option(metavar="NAME", help="A training method.", show_default="auto")] = None,
    backbone: Annotated[
        Text,
        Option(
            metavar="NAME",
            help="fast, a Hugging Face name, a folder, or own for your model's.",
            show_default="auto",
        ),
    ] = None,
    finetune: Annotated[bool, Option("--finetune", help="Train the backbone too.")] = False,
    closed_set: Annotated[bool, Option("--closed-set", help='Never answer "unknown".')] = False,
    seed: Annotated[int | None, Option(help="For every random choice.", show_default="0")] = None,
    budget: Annotated[
        float | None, Option(help="Labels to ask for: a share below 1, else a count.", show_default="0.05")
    ] = None,
    rounds: Annotated[int | None, Option(help="Batches to ask them in.", show_default="5")] = None,
    shots: Annotated[int | None, Option(help="Draw this many labels a class from the truth instead.")] = None,
    file_column: Annotated[Text, Option(metavar="NAME", help="A table's column of files.")] = None,
    label_column: Annotated[Text, Option(metavar="NAME", help="A table's column of classes.")] = None,
    image_size: Annotated[
        int | None, Option(help="The side of your model's, or the backbone's, input.")
    ] = None,
    crop: Annotated[
        float | None, Option(help="The share of the shorter side that your model sees. 0 stretches.")
    ] = None,
    mean: Annotated[
        Text, Option(metavar="R,G,B", help="What your model subtracts from pixels of 0 to 1.")
    ] = None,
    std: Annotated[Text, Option(metavar="R,G,B", help="What it then divides by.")] = None,
    channels: Annotated[Text, Option(metavar="ORDER", help="RGB or BGR, for your model.")] = None,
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
    flags = {
        "data.source": source,
        "data.source_model": source_model,
        "data.architecture": architecture,
        "data.preprocessing.size" if source_model else "backbone.image_size": image_size,
        "data.preprocessing.crop": crop,
        "data.preprocessing.mean": mean,
        "data.preprocessing.std": std,
        "data.preprocessing.channels": channels,
        "data.classes": classes,
        "data.file_column": file_column,
        "data.label_column": label_column,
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
    changes = creation.with_audit(creation.with_backbone_for_model(changes), for_estimate=True)
    params = render_params(changes)[1]
    has_pictures = _check(params)
    next_step = (
        "acclimate label"
        if has_pictures and params.method.name == "auto" and not params.data.truth
        else "dvc repro"
    )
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


def _describe_model(params: "Params", kind: str) -> None:
    from adapt.data.source_model import form_of
    from adapt.utils.storage import local_path

    if params.replaces_backbone and kind != "images":
        raise InputError("feature files have no backbone; leave --backbone out")
    if form_of(local_path(str(params.data.source_model))) != "bundle":
        from adapt.active.own_model import load_given
        from adapt.models.importing import describe_preprocessing

        given = load_given(params, Path())
        assert given.backbone
        say(f"Your model's outputs, in order: {first_few(given.classes, shown=8)}.")
        say(f"Your model's preprocessing: {describe_preprocessing(given.backbone.spec)}.")
        say("If it was trained otherwise, give --image-size, --crop, --mean, --std or --channels.")
    if params.replaces_backbone:
        say(f"`auto` starts from your model's answers, and works on {params.candidates[0]}.")
        say("To work on your model's own features, give --backbone own.")


def _check(params: "Params") -> bool:
    """Say now what `dvc repro` would stop on, and whether there are pictures. `pull` fetches a public set."""
    from adapt.config.params import MethodChoice
    from adapt.data.inputs import read_inputs, warn_of_unequal_sizes

    source_size = target_size = 0
    if params.data.dataset is None:
        inputs = read_inputs(params.data)
        say(f"{inputs.summary()}\n{inputs.class_counts()}")
        if params.data.source_model:
            _describe_model(params, inputs.target.kind)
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
