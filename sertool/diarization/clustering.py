"""Agglomerative clustering of speaker embeddings, with an estimate of the speaker count."""

import numpy as np

from sertool.diarization.encoder import normalize_rows

MERGE_THRESHOLD = 0.45  # two clusters are one speaker if `compare_clusters` gives at least this
MIN_CLUSTER_SIZE = 4  # windows; a smaller cluster is more often a noise or a short reply than another speaker
_INITIAL_SIMILARITY = 0.45  # of average linkage; high enough that an initial cluster seldom holds two speakers
_NOISE_WINDOWS = 5  # a centroid of this many windows is taken to be half noise
_MAX_COSINE_DISTANCE, _CANNOT_LINK_DISTANCE = 2, 3
_OUTLIER = -1


def compare_clusters(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Cosine similarities between cluster centroids, corrected for the noise that lowers those of small clusters."""
    centroids = normalize_rows(sums) * np.sqrt(1 + _NOISE_WINDOWS / np.maximum(sizes, 1))[:, None]
    return centroids @ centroids.T


def cluster_speakers(
    embeddings: np.ndarray,
    num_speakers: int | None = None,
    channels: np.ndarray | None = None,
    threshold: float = MERGE_THRESHOLD,
) -> np.ndarray:
    """A cluster index from 0 for each unit vector in `embeddings`. Rows with different `channels` never share one."""
    if len(embeddings) < 2:
        return np.zeros(len(embeddings), int)
    channels = np.zeros(len(embeddings), int) if channels is None else channels
    labels = _find_initial_clusters(embeddings, channels, num_speakers or 1)
    while True:
        labels = _reassign_rows(embeddings, channels, _reassign_rows(embeddings, channels, labels))
        sums, cluster_channels = _sum_clusters(embeddings, channels, labels)
        is_mergeable = np.triu(cluster_channels[:, None] == cluster_channels, 1)
        similarities = np.where(is_mergeable, compare_clusters(sums, np.bincount(labels)), -np.inf)
        is_finished = len(sums) <= num_speakers if num_speakers else similarities.max() < threshold
        if is_finished or not is_mergeable.any():
            return labels
        first, second = np.unravel_index(similarities.argmax(), similarities.shape)
        labels = np.unique(np.where(labels == second, first, labels), return_inverse=True)[1]


def _find_initial_clusters(embeddings: np.ndarray, channels: np.ndarray, min_count: int) -> np.ndarray:
    """Average linkage, cut at _INITIAL_SIMILARITY or as much finer as `min_count` requires."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    distances = (1 - embeddings @ embeddings.T).clip(0, _MAX_COSINE_DISTANCE)
    distances[channels[:, None] != channels] = _CANNOT_LINK_DISTANCE
    merges = linkage(squareform(distances, checks=False), "average")
    heights = [1 - _INITIAL_SIMILARITY, *merges[merges[:, 2] < 1 - _INITIAL_SIMILARITY, 2][::-1], -1]
    for min_size in (MIN_CLUSTER_SIZE, 1):
        for height in heights:
            labels = _remove_outliers(fcluster(merges, height, "distance"), channels, min_size)
            if labels.max() + 1 >= min_count:
                return labels
    return labels


def _remove_outliers(labels: np.ndarray, channels: np.ndarray, min_size: int) -> np.ndarray:
    """Renumber the clusters that have `min_size` rows or are the largest on their channel."""
    is_retained = np.bincount(labels) >= min_size
    for channel in np.unique(channels):
        is_retained[np.bincount(labels[channels == channel]).argmax()] = True
    return np.where(is_retained, is_retained.cumsum() - 1, _OUTLIER)[labels]


def _sum_clusters(embeddings: np.ndarray, channels: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's embedding sum and channel."""
    membership = np.arange(labels.max() + 1)[:, None] == labels
    return membership.astype(embeddings.dtype) @ embeddings, channels[membership.argmax(1)]


def _reassign_rows(embeddings: np.ndarray, channels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One step of spherical k-means within each channel."""
    sums, cluster_channels = _sum_clusters(embeddings, channels, labels)
    similarities = np.where(channels[:, None] == cluster_channels, embeddings @ normalize_rows(sums).T, -np.inf)
    return np.unique(similarities.argmax(1), return_inverse=True)[1]
