"""Showing and replaying the dead letters that are kept."""
