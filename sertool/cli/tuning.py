"""Settings of the whole process, which the command may change but a library should not."""

import gc
import os
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


def tune_process() -> None:
    """Call before numpy or torch is imported."""
    import ctypes

    # Importing torch makes a million objects, and collecting among them is a large part of a short command.
    gc.set_threshold(200_000, 20, 20)
    # numpy and scipy each bring an OpenBLAS, whose idle threads would spin on the other's cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # So would torch's, on the cores of another job: two at once took ten times as long as one after the other.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    # glibc hands each large tensor back to the kernel, and faulting it in again costs a third of a ResNet step.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_MMAP_THRESHOLD, 128 << 20)
        mallopt(_TRIM_THRESHOLD, 1 << 30)
