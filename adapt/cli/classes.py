"""`acclimate classes`."""

from typing import Annotated

from typer import Argument, Context, Typer

from adapt.utils.console import say

Name = Annotated[str, Argument(metavar="NAME", show_default=False)]

classes = Typer(help="List the classes, or add, rename or merge one.")


@classes.callback(invoke_without_command=True)
def show(context: Context) -> None:
    if context.invoked_subcommand:
        return
    from collections import Counter

    from adapt.data.tables import write_table
    from adapt.labeling.pool import Pool
    from adapt.workspace.answers import AnswerStore
    from adapt.workspace.root import Workspace

    inputs = Workspace().read_inputs()
    pool = Pool(AnswerStore(Workspace()), inputs.target, inputs.classes)
    source = Counter(inputs.source.labels if inputs.source else ())
    answers = Counter(pool.spelling(label.label) for label in pool.labels().values())
    write_table(
        None, ("class", "source", "answers"), ((name, source[name], answers[name]) for name in pool.classes)
    )


@classes.command()
def add(name: Name) -> None:
    """Add a class that the source lacks."""
    from adapt.workspace.classes import add_class
    from adapt.workspace.root import Workspace

    say(f"Added {add_class(Workspace(), name)!r}. Label some of its pictures, then run `dvc repro`.")


@classes.command()
def rename(name: Name, new: Annotated[str, Argument(metavar="NEW", show_default=False)]) -> None:
    """Give a class a new name. Its answers follow, and the source stays as it is."""
    from adapt.workspace.classes import rename_class
    from adapt.workspace.root import Workspace

    _report("Renamed", rename_class(Workspace(), name, new))


@classes.command()
def merge(name: Name, into: Annotated[str, Argument(metavar="INTO", show_default=False)]) -> None:
    """Make one class part of another. Merging it into `unknown` removes it."""
    from adapt.workspace.classes import merge_classes
    from adapt.workspace.root import Workspace

    _report("Merged", merge_classes(Workspace(), name, into))


def _report(verb: str, answers: int) -> None:
    say(f"{verb}. Answers that followed: {answers}. Next: run `dvc repro`.")
