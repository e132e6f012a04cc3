"""Worker processes, for libraries that hold the GIL or use global random state.

Workers are forked from a fork server, because forking a process that has threads can deadlock the child.
"""

import os
import signal
import sys
import threading
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing import forkserver, parent_process
from multiprocessing.context import ForkServerContext, ForkServerProcess
from types import ModuleType

from sertool.cores import core_count


def start_fork_server(worker_module: str) -> None:
    """Returns at once. The server imports `worker_module` meanwhile, so that no worker has to."""
    forkserver.set_forkserver_preload([worker_module])
    # The server inherits the mask, so Ctrl-C during its imports prints no traceback.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def create_process_pool(worker_module: str) -> Executor:
    """One worker for each core, for functions that are defined in `worker_module`."""
    start_fork_server(worker_module)
    return ProcessPoolExecutor(core_count(), _WorkerContext(), _initialize_worker)


class _WorkerProcess(ForkServerProcess):
    def start(self) -> None:
        """Hide `__main__`, or each worker would rerun a calling script that has no `if __name__` guard."""
        main_module, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = main_module


class _WorkerContext(ForkServerContext):
    Process = _WorkerProcess


def _initialize_worker() -> None:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A worker whose parent was killed would otherwise block for ever, and keep the pipeline's stdout open."""
    if parent := parent_process():
        parent.join()
        os._exit(1)
