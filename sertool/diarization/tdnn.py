"""The time-delay neural network (TDNN) of the speaker encoder, for both torch tensors and numpy arrays."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

Array = Any

STRIDE = 2  # spectrogram frames per output frame
CONTEXT_FRAMES = 7  # spectrogram frames that an output frame reads on each side of its centre
EMBEDDING_SIZE = 128
_HIDDEN_SIZE, _FEATURE_SIZE = 192, 384
_VARIANCE_FLOOR = 1e-3


def get_layer_sizes(bin_count: int) -> list[tuple[int, int]]:
    """The input and output size of each affine layer. The last one maps pooled statistics to the embedding."""
    hidden = (3 * _HIDDEN_SIZE, _HIDDEN_SIZE)
    return [
        (3 * bin_count, _HIDDEN_SIZE),
        hidden,
        hidden,
        (_HIDDEN_SIZE, _FEATURE_SIZE),
        (2 * _FEATURE_SIZE, EMBEDDING_SIZE),
    ]


def compute_frame_features(
    frames: Array, layers: Sequence[Callable[[Array], Array]], relu: Callable[[Array], Array], library: ModuleType
) -> Array:
    """(..., frames, bins) to (..., output frames, features), without padding. `library` is numpy or torch."""

    def splice_frames(inputs: Array, dilation: int, stride: int = 1) -> Array:
        length = inputs.shape[-2] - 2 * dilation
        offsets = 0, dilation, 2 * dilation
        return library.concatenate([inputs[..., offset : offset + length : stride, :] for offset in offsets], -1)

    hidden = relu(layers[0](splice_frames(frames, 1, STRIDE)))
    for layer, dilation in ((layers[1], 1), (layers[2], 2)):
        hidden = hidden[..., dilation:-dilation, :] + relu(layer(splice_frames(hidden, dilation)))
    return relu(layers[3](hidden))


def pool_statistics(mean: Array, mean_square: Array, library: ModuleType) -> Array:
    """The mean and standard deviation of frame features, from their first two moments."""
    return library.concatenate([mean, (mean_square - mean * mean + _VARIANCE_FLOOR) ** 0.5], -1)
