"""Patterns, client criteria and the ordered walk over policies. No I/O."""
