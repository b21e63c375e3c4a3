"""`acclimate status`."""


def status() -> None:
    """Show the round, the labels spent and the model's figures, and say what to do next."""
    from rich.console import Console

    from adapt.labeling.status import describe
    from adapt.workspace.root import Workspace

    output = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    for part in describe(Workspace()):
        output.print(part)
