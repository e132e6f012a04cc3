"""An exclusive lock between jobs that write the same output."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sertool.progress import log

if TYPE_CHECKING:
    from filelock import BaseFileLock

# What flock fails with on NFS without a lock daemon, and on Lustre, SMB or FUSE mounts without lock support.
_FLOCK_UNSUPPORTED = {errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}


@contextmanager
def lock_file(path: Path) -> Iterator[None]:
    from filelock import FileLock, SoftFileLock

    flock_path = path.with_name(f".{path.name}.lock")
    lock: BaseFileLock
    try:
        _acquire_lock(lock := FileLock(flock_path, fallback_to_soft=False), path)
    except OSError as error:
        if error.errno not in _FLOCK_UNSUPPORTED:
            raise
        # A soft lock is held while its file exists, so it cannot share the name of the file that flock left.
        _acquire_lock(lock := SoftFileLock(path.with_name(f".{path.name}.soft.lock")), path)
    try:
        yield
    finally:
        flock_path.unlink(missing_ok=True)  # a waiting job notices, and locks a new file
        lock.release()


def _acquire_lock(lock: BaseFileLock, path: Path) -> None:
    try:
        lock.acquire(timeout=1)
    except TimeoutError:
        log.info("%s: waiting for another job that is writing it", path)
        lock.acquire()
