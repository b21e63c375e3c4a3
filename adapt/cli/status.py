"""`acclimate status`."""

from rich.console import Console


def status() -> None:
    """Show the round, the labels spent and the model's figures, and say what to do next."""
    from adapt.labeling.status import describe

    output = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    for part in describe():
        output.print(part)
