"""Whether the last `dvc repro` still describes the data and the answers."""

from adapt.config.params import Params
from adapt.workspace import fingerprints, layout
from adapt.workspace.root import Workspace


def has_changed_answers(workspace: Workspace) -> bool:
    noted = workspace / layout.FINGERPRINTS / "answers.txt"
    return noted.is_file() and noted.read_text().strip() != fingerprints.answers(workspace)


def has_changed_data(workspace: Workspace, params: Params) -> bool:
    """Judged by sizes and times, as the pipeline does. A public data set never changes."""
    noted = workspace / layout.FINGERPRINTS / "data.txt"
    if params.data.dataset or not noted.is_file():
        return False
    return noted.read_text().strip() != fingerprints.data(params, workspace)
