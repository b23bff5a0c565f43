"""One HTML file, which opens offline, in which to explore a fit."""

from wmm.report.page import characteristics, methods, save

__all__ = ["characteristics", "methods", "save"]
