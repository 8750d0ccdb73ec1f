"""Assembles a running gateway from the other packages: start, reload and shutdown."""
