"""How many cores this process may keep busy."""

import os
import sys
from pathlib import Path

_QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_limit: int | None = None


def core_count() -> int:
    """The least of the CPU set that Slurm or taskset gave us, the container's quota and `limit_cores`."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(filter(None, (allowed, container_quota(), _limit)))


def container_quota() -> int | None:
    """`docker --cpus` and Kubernetes ration time and leave every core of the host in sight."""
    try:
        quota, period = map(int, _QUOTA_FILE.read_text().split())
    except OSError, ValueError:  # no such file, or the word "max"
        return None
    return -(-quota // period)


def limit_cores(jobs: int) -> None:
    """`--jobs`: from now on, sertool's workers and the threads of torch and BLAS use at most this many."""
    global _limit
    _limit = jobs
    count = core_count()
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(count)))  # for the libraries still to be loaded
    if "numpy" in sys.modules:
        from threadpoolctl import threadpool_limits

        threadpool_limits(count)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)
