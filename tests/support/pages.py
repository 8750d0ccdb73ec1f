"""The examples in the manual, for tests to run."""

import re

from support.programs import CHECKOUT

_FENCE = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def fenced(text):
    """The language, title and text of each block. One with a title is a file, or the `output` of the last command."""
    return _FENCE.findall(text)


def blocks(page, language):
    return [text for found, _, text in fenced((CHECKOUT / "docs" / page).read_text()) if found == language]


def command_lines(text):
    """Each command with its exit status, which is 0 unless a comment such as `# exits 1` gives another."""
    for line in filter(None, text.replace("\\\n", " ").splitlines()):
        status = re.search(r"# exits (\d+)", line)
        yield line, int(status[1]) if status else 0
