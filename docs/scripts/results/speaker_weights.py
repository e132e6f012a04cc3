"""Export a TDNN from `pretrain` for diarization.

python -m docs.scripts.results.speaker_weights BACKBONE STORE OUTPUT
"""

import json
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np

from sertool.corpora.catalogue import CORPORA
from sertool.diarization.augmentation import simulate_channel
from sertool.diarization.encoder import WINDOW_STEPS, SpeakerEncoder
from sertool.diarization.tdnn import get_layer_sizes
from sertool.formats.checkpoint import write_tensors
from sertool.formats.store import read_stores
from sertool.models.serialization import read_model
from sertool.training.families.speaker import crop_speech

BATCH_NORM_EPSILON = 1e-5  # torch's default
CLIPS_PER_SPEAKER = 5
DOMAIN_WEIGHT = 4  # of the variation between corpora and bandwidths, relative to that within a speaker
SHRINKAGE = 1.5  # added to every variance before whitening, in units of the mean within-speaker variance


def fold_normalization(state_dict):
    """Plain affine layers that include the input standardization and each batch normalization."""
    weights = {}
    for index in range(len(get_layer_sizes(len(state_dict["mean"])))):
        prefix = f"trunk.layers.{index}."
        layer = {name.removeprefix(prefix): array for name, array in state_dict.items() if name.startswith(prefix)}
        scale = layer["norm.weight"] / np.sqrt(layer["norm.running_var"] + BATCH_NORM_EPSILON)
        weight, bias = layer["linear.weight"].T * scale, layer["norm.bias"] - layer["norm.running_mean"] * scale
        if index == 0:
            mean, gain = (np.resize(state_dict[name], len(weight)) for name in ("mean", "gain"))
            weight = weight * gain[:, None]
            bias = bias - mean @ weight
        weights |= {f"{index}.weight": weight, f"{index}.bias": bias}
    return weights


def fit_whitening(encoder, store):
    """A linear map that attenuates the variation within a speaker, and between corpora and bandwidths.

    Without it, two voices on a telephone line are often more similar than one voice in two emotions.
    """
    random, speaker_rows, residuals, domains = np.random.default_rng(0), defaultdict(list), [], defaultdict(list)
    for row, clip in enumerate(store.clips):
        speaker_rows[clip.corpus, clip.speaker].append(row)
    for ((corpus, _), rows), is_telephone in product(speaker_rows.items(), (False, True)):
        if len(rows) >= CLIPS_PER_SPEAKER:
            crops = [crop_speech(store.features[row], random) for row in random.choice(rows, CLIPS_PER_SPEAKER, False)]
            crops = [simulate_channel(crop, random, is_telephone) for crop in crops]
            embeddings = np.stack([encoder.embed_spectrogram(crop, WINDOW_STEPS)[WINDOW_STEPS // 2] for crop in crops])
            residuals.extend(embeddings - embeddings.mean(0))
            domains[corpus, is_telephone].extend(embeddings)
    residuals, means = np.array(residuals), np.array([np.mean(rows, 0) for rows in domains.values()])
    within_covariance = residuals.T @ residuals / len(residuals)
    variances, directions = np.linalg.eigh(within_covariance + DOMAIN_WEIGHT * means.T @ means / len(means))
    return directions / np.sqrt(variances + SHRINKAGE * within_covariance.diagonal().mean()) @ directions.T


def build_weights(state_dict, store):
    weights = fold_normalization(state_dict)
    whitening, last_index = fit_whitening(SpeakerEncoder(weights), store), len(weights) // 2 - 1
    return weights | {name: weights[name] @ whitening for name in (f"{last_index}.weight", f"{last_index}.bias")}


if __name__ == "__main__":
    model = read_model(sys.argv[1], role="backbone")
    weights = build_weights(model.classifier.state_dict, read_stores(sys.argv[2]))
    corpora = {name: f"{CORPORA[name].licence}. {CORPORA[name].citation}" for name in model.run.sources}
    description = {"corpora": corpora, "speaker_count": len(model.classes), "settings": model.method_settings}
    write_tensors(weights, {"about": json.dumps(description)}, Path(sys.argv[3]))
