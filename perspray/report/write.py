"""The tables and the page of a run."""

from perspray.report.run import Run


def write_report(run: Run) -> None:
    pass
