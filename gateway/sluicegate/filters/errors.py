"""The error for content that cannot be judged."""


class ContentError(ValueError):
    """Content that a filter cannot read. The text is logged and sent to clients, so it never quotes content."""
