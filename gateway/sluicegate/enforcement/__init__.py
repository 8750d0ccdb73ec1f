"""What happens after a decision, once for all protocols. It does no I/O."""
