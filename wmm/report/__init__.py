"""One HTML file, which opens offline, in which to explore a fit."""

from wmm.report.page import save

__all__ = ["save"]
