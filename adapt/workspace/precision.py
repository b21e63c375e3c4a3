"""Changing the precision that a workspace promises, and the audit that it rests on."""

from adapt.query.budget import Budget
from adapt.workspace.root import Workspace


def set_precision(workspace: Workspace, precision: float | None) -> None:
    with workspace.editing_params():
        workspace.edit_params({"open_set.precision": precision})


def enlarge_audit(workspace: Workspace, size: int, pool_size: int) -> None:
    """The budget grows with it, so that as many labels train the model as before."""
    with workspace.editing_params():
        budget = Budget.of(workspace.params().query, pool_size)
        if (more := min(size, pool_size) - budget.audit) > 0:
            workspace.edit_params({"query.audit": budget.audit + more, "query.budget": budget.total + more})
