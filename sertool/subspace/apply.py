"""Score clips with a fitted model. Imports only numpy, so that prediction starts fast.

A model is these arrays, for d features, k dimensions and C classes:

    corpora            [S]       the source corpora's indices
    centres, gains     [S+1, d]  each source corpus's scaling, and last the target's
    unit_length        [2]       whether a clip is scaled to length 1 before, and after, the projection
    projection         [d, k]    absent if the method has none
    source_projection  [d, k]    only if the source has its own
    anchors            [m, k]    only for a kernel classifier, whose weights are then [m, C]
    weights, bias      [k, C], [C]
"""

from collections.abc import Mapping

import numpy as np

from sertool.errors import SertoolError

Tensors = Mapping[str, np.ndarray]
_KERNEL_ROWS = 1024


def embed(tensors: Tensors, features: np.ndarray, corpus: int | None = None) -> np.ndarray:
    """Clips in the model's subspace: as clips of the target's kind, or of the source corpus with this index."""
    width = tensors["centres"].shape[1]
    if features.ndim != 2 or features.shape[1] != width:
        raise SertoolError(f"the model takes vectors of {width} features, not arrays of shape {features.shape[1:]}")
    row = -1
    if corpus is not None:
        if corpus not in tensors["corpora"]:
            raise SertoolError(f"the model has no source corpus number {corpus}")
        row = tensors["corpora"].tolist().index(corpus)
    scaled = features - tensors["centres"][row]
    scaled *= tensors["gains"][row]
    return project(tensors, scaled, is_source=corpus is not None)


def project(tensors: Tensors, scaled: np.ndarray, is_source: bool) -> np.ndarray:
    before, after = tensors["unit_length"]
    points = unit_rows(scaled) if before else scaled
    if is_source and "source_projection" in tensors:
        points = points @ tensors["source_projection"]
    elif "projection" in tensors:
        points = points @ tensors["projection"]
    return unit_rows(points) if after else points


def class_scores(classifier: Tensors, points: np.ndarray) -> np.ndarray:
    if "anchors" not in classifier:
        return points @ classifier["weights"] + classifier["bias"]
    blocks = np.array_split(points, len(points) // _KERNEL_ROWS + 1)
    scores = [gaussian_kernel(block, classifier["anchors"]) @ classifier["weights"] for block in blocks]
    return np.concatenate(scores) + classifier["bias"]


def unit_rows(points: np.ndarray) -> np.ndarray:
    """Each row at length 1; a row of zeros stays."""
    lengths = np.sqrt(squared_lengths(points))
    return points / np.where(lengths > 0, lengths, 1)[:, None]


def squared_lengths(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)


def gaussian_kernel(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """With a deviation of 1, which suits points of length 1."""
    kernel = points @ others.T
    kernel -= squared_lengths(points)[:, None] / 2
    kernel -= squared_lengths(others) / 2
    return np.exp(kernel, out=kernel)
