"""A trained model in memory. `serialization.py` maps it to and from a file."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from sertool.adaptation.normalizer import Normalizer
from sertool.adaptation.offsets import SourceStatistics
from sertool.formats.predictions import Run
from sertool.models.context import SpeakerContextModel
from sertool.ridge import LinearModel

Tensors = dict[str, np.ndarray]
Role = Literal["model", "backbone"]  # a backbone's classes are speakers
# Training weights all classes equally. A conversation is mostly neutral, and its anger is milder than actors'.
DEFAULT_CLASS_PRIOR = {"neutral": 3.0, "anger": 2.0}


@dataclass(frozen=True)
class NetworkWeights:
    state_dict: Tensors  # of a `neural.network.Network`


@dataclass(frozen=True)
class SubspaceWeights:
    arrays: Tensors  # for `subspace.apply`


@dataclass(frozen=True)
class EmotionModel:
    classes: list[str]
    classifier: LinearModel | NetworkWeights | SubspaceWeights
    feature_settings: dict[str, Any]
    run: Run
    role: Role = "model"
    logit_scale: float = 1.0  # the inverse of the calibration temperature
    logit_bias: np.ndarray | float = 0.0  # for each class, added after the scaling
    is_calibrated: bool = True  # on clips that were held out of all training
    use_ood_scaling: bool = False  # logits are divided by the embedding's out-of-distribution score
    class_prior: dict[str, float] = field(default_factory=dict)  # relative weights in conversations; 1 if absent
    context: SpeakerContextModel | None = None
    rating_regressor: LinearModel | None = None  # its outputs are in the order of `run.scales`
    lora_weights: Tensors = field(default_factory=dict)
    normalizer: Normalizer | None = None
    source_statistics: SourceStatistics | None = None  # for `adapt`, in a model without a normalizer
    speaker_subspace: np.ndarray | None = None  # for few-shot `adapt`
    # Everything seen in training, validation or pretraining, which `eval` leaves out:
    speaker_ids: list[str] = field(default_factory=list)
    audio_hashes: list[str] = field(default_factory=list)
    method_settings: dict[str, Any] = field(default_factory=dict)
    training_curve: dict[str, list[float]] = field(default_factory=dict)
    library_versions: dict[str, str] = field(default_factory=dict)
    description: dict[str, Any] = field(default_factory=dict)  # the built-in model's corpora, terms and scores
    # Only in a model that was read from an ONNX export:
    encoder_graph: bytes = b""
    default_classes: list[str] = field(default_factory=list)  # from `export --classes`


def convert_linear_network(state_dict: Tensors) -> LinearModel:
    """The classifier of a `Network` whose backbone is "linear"."""
    weights = state_dict["head.weight"].T * len(state_dict["mean"]) ** -0.5
    return LinearModel(state_dict["mean"], state_dict["gain"], weights, state_dict["head.bias"])


def convert_self_trained(statistics: SourceStatistics, weights: np.ndarray) -> LinearModel:
    """The classifier whose `weights` apply to centred features that are neither scaled nor clipped."""
    deviation = np.nan_to_num(statistics.deviation, posinf=1)
    return LinearModel(statistics.mean, 1 / deviation, weights * deviation[:, None], np.float32(0), np.inf)
