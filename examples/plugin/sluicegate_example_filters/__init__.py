"""Example filter types for Sluicegate."""
