"""The parts of an exported ONNX file that `predict` uses: the encoder's subgraph, and the model in its metadata."""

import base64
import json
from dataclasses import replace
from pathlib import Path

import onnx
import onnx.utils
from google.protobuf.message import DecodeError
from safetensors.numpy import load, save

from sertool.errors import SertoolError
from sertool.features.onnx_encoder import INPUT_NAME, METADATA_KEY, OUTPUT_NAMES
from sertool.formats.shards import digest
from sertool.models.emotion_model import EmotionModel
from sertool.models.serialization import pack_model, unpack_model


def build_model_metadata(model: EmotionModel) -> dict[str, str]:
    """An export is handed on, so it names no speaker. Their digests still keep `eval` from scoring them."""
    # An id has the form corpus/speaker. Any other is already a digest, from an earlier export.
    model = replace(model, speaker_ids=sorted(digest(name) if "/" in name else name for name in model.speaker_ids))
    if (normalizer := model.normalizer) and (target := normalizer.target_offsets):
        target = replace(target, offsets=target.offsets[-1:])
        model = replace(model, normalizer=replace(normalizer, target_offsets=target, speakers=[]))
    tensors, metadata = pack_model(model)
    return {"model": metadata, "model_tensors": base64.b64encode(save(tensors)).decode()}


def read_onnx_model(path: Path) -> EmotionModel:
    try:
        graph = onnx.load_from_string(path.read_bytes())
    except DecodeError:
        raise SertoolError(f"{path}: damaged ONNX file; export it again") from None
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    if "model" not in metadata:
        raise SertoolError(f"{path}: its metadata holds no sertool model; export it again with this release")
    model = unpack_model(metadata["model"], lambda: load(base64.b64decode(metadata["model_tensors"])), path)
    encoder = onnx.utils.Extractor(graph).extract_model([INPUT_NAME], list(OUTPUT_NAMES))
    onnx.helper.set_model_props(encoder, {METADATA_KEY: metadata[METADATA_KEY]})
    classes = json.loads(metadata["classes"])
    return replace(
        model, encoder_graph=encoder.SerializeToString(), default_classes=[] if classes == model.classes else classes
    )
