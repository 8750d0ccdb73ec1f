"""Sluicegate: one access-control and content-filtering layer for any message broker."""

__version__ = "0.1.0"
