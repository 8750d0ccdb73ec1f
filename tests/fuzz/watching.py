"""A session survives any exception, and logs it. To a harness that is a fault."""

import logging
from contextlib import contextmanager


class _Failures(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self.records = []

    def emit(self, record):
        self.records.append(record)


@contextmanager
def no_failures_logged():
    log, failures = logging.getLogger("sluicegate"), _Failures()
    log.addHandler(failures)
    try:
        yield
    finally:
        log.removeHandler(failures)
    for record in failures.records:
        raise AssertionError(record.getMessage()) from record.exc_info[1] if record.exc_info else None
