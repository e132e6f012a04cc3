"""Running a trained network."""

from typing import Any

import numpy as np
import torch

from sertool.device import choose_device
from sertool.neural.batches import to_device
from sertool.neural.network import Network
from sertool.neural.spectrograms import CROP_FRAMES, audible, crop
from sertool.neural.state import Arrays, to_tensors

_VECTOR_ROWS, _CROP_ROWS = 8192, 64
_PIECE_FRAMES = 1875  # 30 s; a longer clip is the mean of its pieces, which bounds the memory


def load_network(backbone: str, range_db: float, weights: Arrays, device: str) -> Network:
    with torch.random.fork_rng(devices=[]):  # a caller's own random numbers are none of our business
        network = Network(backbone, len(weights["mean"]), len(weights["head.bias"]), range_db)
    network.load_state_dict(to_tensors(weights))
    return network.to(choose_device(device)).eval()


@torch.inference_mode()
def logits_and_embeddings(network: Network, inputs: np.ndarray, view: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Clips are heard whole, or for speed by a `view` of each. A linear model's embedding is its logits."""
    network.eval()

    def features_of(batch: np.ndarray) -> torch.Tensor:
        return network.features(to_device(batch, network.mean.device))

    if inputs.ndim == 2:
        parts = [features_of(inputs[start : start + _VECTOR_ROWS]) for start in range(0, len(inputs), _VECTOR_ROWS)]
    elif not view:
        parts = [
            torch.stack([features_of(piece[None]) for piece in _pieces(audible(clip, network.range_db))]).mean(0)
            for clip in inputs
        ]
    else:
        groups = np.array_split(inputs, -(-len(inputs) // _CROP_ROWS))
        parts = [features_of(np.stack([view(clip, None) for clip in group])) for group in groups]
    features = torch.cat(parts)
    logits = network.head(features)
    return logits.cpu().numpy(), (features if network.has_trunk else logits).cpu().numpy()


def _pieces(frames: np.ndarray) -> list[np.ndarray]:
    if len(frames) < CROP_FRAMES:
        return [crop(frames, 0)]
    return np.array_split(frames, -(-len(frames) // _PIECE_FRAMES))
