import gc
import pickle
import sys

gc.disable()  # until it has started, as in `sluicegate run`

from sluicegate.server.workers.worker import main  # noqa: E402

main(pickle.load(sys.stdin.buffer))
