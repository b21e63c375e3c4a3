"""Writes the two pages: the report, and the labeling page of the next batch."""

from adapt.config.params import Params
from adapt.labeling.page import write_labeling_page
from adapt.report.page import write_report
from adapt.utils.console import say
from adapt.workspace import layout
from adapt.workspace.root import Workspace


def run(params: Params) -> None:
    workspace = Workspace()
    record = workspace.run_record()
    write_labeling_page(workspace, record, workspace.target().domain)
    write_report(workspace)
    say(f"Wrote {layout.REPORT}." + (f" Label the batch in {layout.LABELING_PAGE}." if record.batch else ""))
