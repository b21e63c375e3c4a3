"""Notes what DVC cannot watch by name, and stops the run before it could lose an answer."""

from adapt.config.params import Params
from adapt.workspace import fingerprints, layout
from adapt.workspace.answers import AnswerStore
from adapt.workspace.batch_file import check_answers
from adapt.workspace.pipeline import upgrade_pipeline
from adapt.workspace.root import Workspace
from serve.utils.files import write_whole


def run(params: Params) -> None:
    workspace = Workspace()
    upgrade_pipeline(workspace)
    check_answers(workspace)
    for name, digest in {
        "answers": fingerprints.answers(workspace),
        "choice": fingerprints.choice(params, workspace, AnswerStore(workspace).read()),
        "code": fingerprints.code(),
        "data": fingerprints.data(params, workspace),
        "weights": fingerprints.weights(params, workspace.data_root),
    }.items():
        write_whole(workspace / layout.FINGERPRINTS / f"{name}.txt", digest + "\n")
