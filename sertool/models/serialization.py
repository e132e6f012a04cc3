"""Model files: safetensors with JSON metadata. No other module knows the stored keys."""

import json
import zlib
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from sertool.adaptation.normalizer import Normalizer
from sertool.adaptation.offsets import SourceStatistics, TargetOffsets
from sertool.errors import SertoolError
from sertool.formats.atomic import PathLike
from sertool.formats.checkpoint import write_tensors
from sertool.formats.predictions import Run
from sertool.formats.versions import MODEL, check_format
from sertool.models.context import SpeakerContextModel
from sertool.models.emotion_model import (
    DEFAULT_CLASS_PRIOR,
    EmotionModel,
    NetworkWeights,
    Role,
    SubspaceWeights,
    Tensors,
    convert_linear_network,
    convert_self_trained,
)
from sertool.ridge import LinearModel

_VERSION_1 = "sertool-model/1"
# Each table maps a stored key to the name in memory. A missing key takes its default, and an unknown one is ignored.
_METADATA_KEYS = {
    "role": "role",
    "classes": "classes",
    "features": "feature_settings",
    "settings": "method_settings",
    "speakers": "speaker_ids",
    "audio_hashes": "audio_hashes",
    "curve": "training_curve",
    "made_with": "library_versions",
    "calibrated": "is_calibrated",
    "heeds_remoteness": "use_ood_scaling",
    "class_prior": "class_prior",
    "about": "description",
}
_TENSOR_KEYS: dict[type, dict[str, str]] = {
    LinearModel: {"mean": "mean", "gain": "gain", "weights": "weights", "bias": "bias", "outlier": "max_z_score"},
    SourceStatistics: {key: key for key in ("mean", "deviation", "class_offsets", "projection", "centres")},
    SpeakerContextModel: {
        "contrast": "contrast_weights",
        "mean": "statistics_mean",
        "hidden.weight": "hidden_weights",
        "hidden.bias": "hidden_bias",
        "gate.weight": "gate_weights",
        "gate.skip": "skip_weights",
        "gate.bias": "gate_bias",
        "experts": "expert_weights",
    },
    TargetOffsets: {"offsets": "offsets", "scale": "scale", "mixes": "class_priors"},
}
_LORA_KEYS = {"first": "conv1", "second": "conv2", "project": "qkv_proj", "merge": "out_proj", "expand": "fc1"}
_LORA_KEYS |= {"contract": "fc2", "down": "lora_a", "up": "lora_b"}


def write_model(model: EmotionModel, output: Path) -> None:
    tensors, metadata = pack_model(model)
    # One entry, since safetensors writes several in a random order and equal models should be equal files.
    write_tensors(tensors, {"sertool": metadata}, output)


def pack_model(model: EmotionModel) -> tuple[Tensors, str]:
    """The stored tensors, and the metadata as JSON."""
    match model.classifier:
        case NetworkWeights(state_dict):
            family, classifier = "neural", state_dict
        case SubspaceWeights(arrays):
            family, classifier = "subspace", arrays
        case linear:
            family, classifier = "linear", _pack_arrays(linear)
    normalizer = model.normalizer
    groups = {
        "method": classifier,
        "ratings": _pack_arrays(model.rating_regressor),
        "context": _pack_arrays(model.context),
        "tuning": _rename_modules(model.lora_weights, {name: key for key, name in _LORA_KEYS.items()}),
        "geometry": _pack_arrays(normalizer and normalizer.statistics),
        "correction": _pack_arrays(normalizer and normalizer.target_offsets),
        "reference": _pack_arrays(model.source_statistics),
    }
    tensors = {
        f"{group}.{key}": np.asarray(array, order="C")
        for group, arrays in groups.items()
        for key, array in arrays.items()
    }
    tensors |= {"sharpness": np.array(model.logit_scale), "bias": np.asarray(model.logit_bias, np.float32)}
    if model.speaker_subspace is not None:
        tensors["styles"] = model.speaker_subspace
    metadata = {"format": MODEL, "family": family} | {key: getattr(model, name) for key, name in _METADATA_KEYS.items()}
    metadata |= {"run": asdict(model.run), "target_speakers": normalizer.speakers if normalizer else []}
    return tensors, json.dumps(metadata | {"checksum": _compute_checksum(tensors)})


def read_model(path: PathLike, role: Role | None = "model") -> EmotionModel:
    Path(path).open("rb").close()  # a missing file gets the system's own short message
    try:
        with safe_open(path, "numpy") as file:
            metadata = (file.metadata() or {}).get("sertool", "{}")
    except SafetensorError:
        raise SertoolError(f"{path}: not a sertool model, or a damaged one") from None
    return unpack_model(metadata, lambda: load_file(path), path, role)


def unpack_model(
    metadata_json: str, load_tensors: Callable[[], Tensors], path: PathLike, role: Role | None = "model"
) -> EmotionModel:
    """The tensors are loaded only once the format is known, since another program's file may be very large."""
    try:
        if (metadata := json.loads(metadata_json)).get("format") != _VERSION_1:
            check_format(metadata.get("format"), MODEL, path)
        tensors = load_tensors()
        is_modified = metadata.get("checksum") not in (None, _compute_checksum(tensors))
        if is_modified or any(np.isnan(array).any() for array in tensors.values()) or not tensors["sharpness"] > 0:
            raise SertoolError(f"{path}: damaged model: its weights are not those that were written; train it again")
        model = _build_model(metadata, tensors)
    except SafetensorError, ValueError, TypeError, KeyError:
        raise SertoolError(f"{path}: not a sertool model, or a damaged one") from None
    if role and model.role != role:
        command = {"model": "train", "backbone": "pretrain"}[role]
        raise SertoolError(f"{path}: is a {model.role}, not a {role}; `{command}` makes one")
    return model


def _build_model(metadata: dict[str, Any], tensors: Tensors) -> EmotionModel:
    def get_group(name: str) -> Tensors:
        return {key.partition(".")[2]: array for key, array in tensors.items() if key.startswith(f"{name}.")}

    run = Run(**{known.name: metadata["run"][known.name] for known in fields(Run) if known.name in metadata["run"]})
    statistics, method = _unpack_arrays(SourceStatistics, get_group("geometry")), get_group("method")
    target_offsets = _unpack_arrays(TargetOffsets, get_group("correction"))
    classifier: Any
    match metadata["family"]:
        case "linear" | "ridge" | "tuned":
            classifier = _unpack_arrays(LinearModel, method)
        case "selftrain":
            classifier = convert_self_trained(statistics, method["weights"])
        case "neural":
            classifier = convert_linear_network(method) if run.backbone == "linear" else NetworkWeights(method)
        case "subspace":
            classifier = SubspaceWeights(method)
        case _:
            raise ValueError
    if metadata["format"] == _VERSION_1:  # 0.2.0 applied this prior to every model
        metadata = metadata | {"class_prior": DEFAULT_CLASS_PRIOR}
    return EmotionModel(
        **{name: metadata[key] for key, name in _METADATA_KEYS.items() if key in metadata},
        classifier=classifier,
        run=run,
        logit_scale=float(tensors["sharpness"]),
        logit_bias=tensors.get("bias", 0.0),
        context=_unpack_arrays(SpeakerContextModel, get_group("context")),
        rating_regressor=_unpack_arrays(LinearModel, get_group("ratings")),
        lora_weights=_rename_modules(get_group("tuning"), _LORA_KEYS),
        normalizer=statistics
        and Normalizer(run.normalize, statistics, target_offsets, metadata.get("target_speakers", [])),
        source_statistics=_unpack_arrays(SourceStatistics, get_group("reference")),
        speaker_subspace=tensors.get("styles"),
    )


def _pack_arrays(component: object) -> Tensors:
    return {key: getattr(component, name) for key, name in _TENSOR_KEYS[type(component)].items()} if component else {}


def _unpack_arrays(component_type: type, arrays: Tensors) -> Any:
    names = _TENSOR_KEYS[component_type]
    return component_type(**{names[key]: arrays[key] for key in names if key in arrays}) if arrays else None


def _rename_modules(arrays: Tensors, names: dict[str, str]) -> Tensors:
    return {".".join(names.get(part, part) for part in key.split(".")): array for key, array in arrays.items()}


def _compute_checksum(tensors: Tensors) -> int:
    checksum = 0
    for key in sorted(tensors):
        checksum = zlib.crc32(tensors[key].tobytes(), checksum)
    return checksum
