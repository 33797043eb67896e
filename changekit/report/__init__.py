"""Pictures of a map, and the page that presents it."""

from changekit.report.facts import Facts
from changekit.report.figure import plot, write_quicklook
from changekit.report.page import write_report

__all__ = ["Facts", "plot", "write_quicklook", "write_report"]
