"""A recogniser as one ONNX graph, from waveform to scores: preprocessing, the encoder and the classifier."""

import json
from typing import Any

import numpy as np
import onnx
import onnx.compose
import torch
from torch import Tensor, nn

from sertool.audio.stream import SAMPLE_RATE
from sertool.cores import core_count
from sertool.errors import SertoolError
from sertool.features import level
from sertool.features.onnx_compiler import compile_module
from sertool.features.onnx_encoder import INPUT_NAME, OUTPUT_NAMES, OnnxEncoder
from sertool.features.whisper import Whisper
from sertool.formats.manifest import Clip
from sertool.inference.classifier import EmotionClassifier
from sertool.inference.recogniser import Recogniser
from sertool.models.emotion_model import SubspaceWeights
from sertool.models.onnx_file import build_model_metadata
from sertool.onnx_session import create_session

_TOLERANCES = {"float32": 0.002, "int8+float32": 0.1}


class _Preprocessor(nn.Module):
    def forward(self, audio: Tensor) -> Tensor:
        indices = torch.arange(audio.shape[0])
        whole_frames = audio[: audio.shape[0] // level.TRIM_FRAME * level.TRIM_FRAME]
        start, stop = level.find_audible_span(level.compute_frame_power(whole_frames))
        speech = audio[(indices >= start) & (indices < stop)]
        speech = speech - speech.mean()
        return speech * level.compute_gain(speech.square().mean())


class _Head(nn.Module):
    def __init__(self, recogniser: Recogniser) -> None:
        super().__init__()
        model = recogniser.model
        self.classifier = EmotionClassifier(model, "cpu", _convert_to_tensor)
        self.class_indices, self.normalization = recogniser.scorer.class_indices, None
        if model.normalizer and (target := model.normalizer.target_offsets):  # that of an unknown speaker
            arrays = target.offsets[-1], target.scale, model.normalizer.statistics.mean
            self.normalization = list(map(_convert_to_tensor, arrays))
        self.output_names = ["scores"] * bool(model.classes) + ["ratings"] * bool(model.run.scales)

    def forward(self, frame_sum: Tensor, frame_weight: Tensor) -> tuple[Tensor, ...]:
        embedding = inputs = frame_sum / frame_weight
        if self.normalization:
            inputs = (embedding - self.normalization[0]) * self.normalization[1] + self.normalization[2]
        outputs = {
            "scores": lambda: self.classifier.compute_logits(inputs)[0][0, self.class_indices].softmax(0),
            "ratings": lambda: self.classifier.compute_ratings(embedding)[0],
        }
        return tuple(outputs[name]() for name in self.output_names)


def _convert_to_tensor(array: Any) -> Tensor:
    return torch.tensor(np.asarray(array, np.float32))


def build_graph(recogniser: Recogniser) -> bytes:
    model, kind = recogniser.model, recogniser.feature_settings["kind"]
    if kind != "whisper":
        raise SertoolError(f"its features are {kind}, and only Whisper's can go into a graph")
    if isinstance(model.classifier, SubspaceWeights):
        raise SertoolError(f"{model.run.method} models cannot be exported; linear and MLP ones can")
    if recogniser.scorer.classifier.is_transductive:
        raise SertoolError("it normalizes by the clips being scored together, and a graph takes one at a time")
    assert isinstance(recogniser.encoder, OnnxEncoder)
    encoder, head = onnx.load_from_string(recogniser.encoder.graph), _Head(recogniser)
    width = len(recogniser.encoder.encode_batch([_synthesize_vowels(0.5)])[0])
    head_inputs = dict(zip(OUTPUT_NAMES, (torch.ones(1, width), torch.ones(1, 1)), strict=True))
    parts = {
        "preprocessor/": compile_module(_Preprocessor(), {"audio": torch.randn(SAMPLE_RATE)}, [INPUT_NAME], True),
        "encoder/": encoder,
        "head/": compile_module(head, head_inputs, head.output_names),
    }
    graph = _chain_graphs(parts)
    graph.producer_name = "sertool"
    metadata = {"classes": json.dumps(recogniser.classes), "ratings": json.dumps(recogniser.ratings)}
    metadata |= {"rate": str(SAMPLE_RATE)} | {entry.key: entry.value for entry in encoder.metadata_props}
    metadata |= {"terms": model.description["terms"]} if "terms" in model.description else {}
    onnx.helper.set_model_props(graph, metadata | build_model_metadata(model))
    return graph.SerializeToString()


def _chain_graphs(parts: dict[str, onnx.ModelProto]) -> onnx.ModelProto:
    """Each part's outputs are named as the next one's inputs. Its other names get its key as a prefix."""
    chained = onnx.ModelProto()
    for index, (prefix, part) in enumerate(parts.items()):
        graph = onnx.compose.add_prefix_graph(
            part.graph, prefix, rename_inputs=False, rename_outputs=False, rename_value_infos=False
        )
        if index == 0:
            chained.CopyFrom(part)
            chained.graph.CopyFrom(graph)
            continue
        for field in ("node", "initializer"):
            getattr(chained.graph, field).extend(getattr(graph, field))
        chained.graph.value_info.extend([*graph.input, *graph.value_info])
        chained.graph.ClearField("output")
        chained.graph.output.extend(graph.output)
    return chained


def check_graph(graph: bytes, recogniser: Recogniser) -> float:
    """The graph's largest difference from torch in float32, at lengths other than the compiled one."""
    session, model, errors = create_session(graph, core_count()), recogniser.model, []
    reference = Whisper.from_settings(recogniser.feature_settings, model.lora_weights)
    for signal in (_synthesize_vowels(0.5), np.pad(_synthesize_vowels(3.3), SAMPLE_RATE), _synthesize_vowels(30)):
        embeddings = np.stack(reference.encode_batch([signal]))
        (logits,), (ratings,), _ = recogniser.scorer.classifier.classify_embeddings([Clip("", "", "")], embeddings)
        names = [output.name for output in session.get_outputs()]
        outputs = dict(zip(names, session.run(None, {"audio": signal}), strict=True))
        errors += [outputs.get("scores", 0) - recogniser.scorer.compute_scores(logits)]
        errors += [(outputs.get("ratings", 0) - ratings) / [high - low for low, high in model.run.scales.values()]]
    max_error, precision = float(np.abs(np.concatenate(errors)).max()), recogniser.encoder.precision
    if not max_error <= _TOLERANCES[precision]:
        advice = "; try --float32" * (precision != "float32")
        raise SertoolError(f"the graph's scores are {max_error:.3f} from torch's{advice}")
    return max_error


def _synthesize_vowels(seconds: float) -> np.ndarray:
    """A sawtooth whose pitch and amplitude are modulated like a voice's."""
    time = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    sawtooth = np.cumsum(150 + 40 * np.sin(5 * time)) / SAMPLE_RATE % 1 - 0.5
    noise = np.random.default_rng(0).normal(0, 0.003, len(time))
    return (sawtooth * np.sin(9 * time) ** 2 + noise).astype(np.float32)
