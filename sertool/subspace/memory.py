"""Refuse a square matrix that will not fit, before it is allocated."""

import os
from contextlib import suppress
from pathlib import Path

from sertool.errors import SertoolError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ASSUMED_BYTES = 8 << 30  # where the system does not say
_USABLE_SHARE = 0.5


def memory_bytes() -> int:
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or the word "max"
            limits.append(int(Path(path).read_text()))
    return min(limits, default=_ASSUMED_BYTES)


def require_clip_matrices(clips: int, copies: int) -> None:
    _require(clips, copies, "use at most {most:,} clips, or utcl or jda, which need no matrix of clips by clips")


def require_feature_matrices(features: int, copies: int) -> None:
    _require(features, copies, "use fewer clips or shorter feature vectors")


def _require(side: int, copies: int, advice: str) -> None:
    needed, usable = 8 * copies * side**2, _USABLE_SHARE * memory_bytes()
    if needed > usable:
        most = int((usable / (8 * copies)) ** 0.5)
        raise SertoolError(
            f"this method needs {side:,} x {side:,} matrices ({needed / 1e9:.1f} GB), over half of the memory here; "
            + advice.format(most=most)
        )
