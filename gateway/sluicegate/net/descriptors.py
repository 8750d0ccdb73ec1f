"""Keeping some file descriptors back from newcomers, so that a crowd cannot stop probes, reloads or dead letters."""

import os
import resource

RESERVED = 64
SHORTAGE = "the gateway is short of file descriptors; raise its hard limit (ulimit -Hn)"


def is_reserved(descriptor: int) -> bool:
    """Each new descriptor is the lowest that is free, so a high one shows that all below it are taken."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return limit != resource.RLIM_INFINITY and descriptor >= limit - min(RESERVED, limit // 4)


def is_short() -> bool:
    """Whether the next descriptor would come out of the reserve."""
    try:
        descriptor = os.open("/", os.O_RDONLY)
    except PermissionError:
        return False
    except OSError:
        return True
    os.close(descriptor)
    return is_reserved(descriptor)
