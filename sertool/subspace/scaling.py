"""Bring the corpora to one scale, and keep what is needed to do the same to later clips."""

import numpy as np

from sertool.errors import SertoolError

FEWEST_CLIPS = 5  # from which a corpus's own statistics are taken


def scale_corpora(
    scaling: str, source: np.ndarray, corpora: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Source then target clips, centred and of mean squared length 1 so that weights mean the same on any features."""
    indices = np.unique(corpora)
    clips = np.concatenate([source, target], dtype=np.float64)
    members = [np.flatnonzero(corpora == index) for index in indices] + [np.arange(len(source), len(clips))]
    has_own = [scaling != "source" and len(rows) >= FEWEST_CLIPS for rows in members]
    pooled = None if all(has_own) else _statistics(scaling, clips[: len(source)])
    centres, gains = np.empty((2, len(members), clips.shape[1]))
    for corpus, rows in enumerate(members):
        part = clips[rows]
        centres[corpus], gains[corpus] = _statistics(scaling, part) if has_own[corpus] or not pooled else pooled
        part -= centres[corpus]
        part *= gains[corpus]
        clips[rows] = part
    if not gains[:-1].any() or not gains[-1].any():
        raise SertoolError(f"all the {'target' if gains[:-1].any() else 'source'} clips have the same features")

    # A feature that is constant in a corpus has gain 0 and stays 0 there, so it has no part in the mean.
    varying_rows = np.array([len(rows) for rows in members]) @ (gains > 0)
    mean = clips.sum(axis=0) / np.maximum(varying_rows, 1)
    for rows, gain in zip(members, gains, strict=True):
        clips[rows] -= mean * (gain > 0)
    centres += mean / np.where(gains > 0, gains, np.inf)
    length = np.linalg.norm(clips) / np.sqrt(len(clips))
    clips /= length
    return clips, {"corpora": indices.astype(np.int64), "centres": centres, "gains": gains / length}


def _statistics(scaling: str, clips: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lowest, highest = clips.min(axis=0), clips.max(axis=0)
    centre, spread = (lowest, highest - lowest) if scaling == "minmax" else (clips.mean(axis=0), clips.std(axis=0))
    # Variation at the level of float32 rounding is not worth magnifying.
    varies = highest - lowest > 1e-6 * np.maximum(np.abs(lowest), np.abs(highest))
    return centre, 1 / np.where(varies & (spread > 0), spread, np.inf)
