"""Whisper features on the CPU, through onnxruntime. torch is imported only to compile a graph that is not cached."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from sertool.cores import core_count
from sertool.errors import SertoolError
from sertool.features.catalogue import FeatureSettings
from sertool.features.level import split_normalized_windows
from sertool.features.whisper_checkpoint import identify_checkpoint, resolve_layers
from sertool.formats.atomic import atomic_path
from sertool.formats.cache import cache_folder
from sertool.onnx_session import create_session
from sertool.progress import log

INPUT_NAME, OUTPUT_NAMES, METADATA_KEY = "window", ("frame_sum", "frame_weight"), "encoder"
_MAX_CACHED_GRAPHS = 16  # each fine-tuned model adds one


class OnnxEncoder:
    """Runs the graph of `Whisper.pool_frames`."""

    max_batch_seconds = 0.0  # one clip already saturates a core, and its result depends on no neighbour

    def __init__(self, graph: bytes) -> None:
        self.graph, self._session = graph, create_session(graph, thread_count=1)
        metadata = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        self.settings, self.precision = metadata["settings"], metadata["precision"]

    @cached_property
    def _parallel_session(self) -> Any:
        return create_session(self.graph, core_count())

    def encode_batch(self, clips: Sequence[np.ndarray], use_all_cores: bool = False) -> list[np.ndarray]:
        session, embeddings = self._parallel_session if use_all_cores else self._session, []
        for clip in clips:
            pooled = [session.run(None, {INPUT_NAME: window}) for window in split_normalized_windows(clip)]
            sums, weights = (np.concatenate(parts).sum(0) for parts in zip(*pooled, strict=True))
            embeddings.append(sums / weights)
        return embeddings


def load_cached_encoder(settings: FeatureSettings, lora_weights: dict[str, np.ndarray], int8: bool) -> OnnxEncoder:
    settings = settings | {"layers": list(map(resolve_layers, settings["model"], settings["layers"], strict=True))}
    path = cache_folder() / "graphs" / f"{_compute_cache_key(settings, lora_weights, int8)}.onnx"
    with suppress(OSError, SertoolError):  # missing or damaged
        return OnnxEncoder(path.read_bytes())
    if not find_spec("torch"):
        raise SertoolError("torch is not installed: give -m a file from `sertool export`, or run `pip install .`")
    from sertool.features.onnx_compiler import compile_encoder

    log.info("compiling %s for onnxruntime, once", "+".join(settings["model"]))
    graph = compile_encoder(settings, lora_weights, int8).SerializeToString()
    try:
        with atomic_path(path) as temporary_path:
            temporary_path.write_bytes(graph)
        for stale_path in sorted(path.parent.glob("*.onnx"), key=lambda old: old.stat().st_atime)[:-_MAX_CACHED_GRAPHS]:
            stale_path.unlink(missing_ok=True)
    except OSError, SertoolError:
        log.warning("%s: cannot write, so every run compiles the encoder; set SERTOOL_CACHE", path.parent)
    return OnnxEncoder(graph)


def _compute_cache_key(settings: FeatureSettings, lora_weights: dict[str, np.ndarray], int8: bool) -> str:
    """Covers the weights, the options, and the source code from which the graph is compiled."""
    checkpoints = [(model, identify_checkpoint(model)) for model in settings["model"]]
    digest = hashlib.sha256(json.dumps([checkpoints, settings["layers"], int8]).encode())
    for source_path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source_path.read_bytes())
    for name in sorted(lora_weights):
        digest.update(lora_weights[name].tobytes())
    return digest.hexdigest()[:32]
