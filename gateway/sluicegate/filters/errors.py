"""The errors for content that cannot be judged."""


class ContentError(ValueError):
    """Content that a filter cannot read. The text is logged and sent to clients, so it never quotes content."""


class ContentLimitError(ContentError):
    """Content that would cost too much to parse, and so may be well-formed or not."""


class Unavailable(Exception):
    """A filter lacks a schema or a Secret. That says nothing about the message, which stays with its sender."""
