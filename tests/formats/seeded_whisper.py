"""A tiny Whisper encoder whose weights never change, which the frozen models were trained on."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, LAYER_COUNT, MEL_BINS = 32, 3, 80


def write_seeded_whisper(directory):
    shapes = {"conv1": (WIDTH, MEL_BINS, 3), "conv2": (WIDTH, WIDTH, 3), "embed_positions": (1500, WIDTH)}
    for index in range(LAYER_COUNT):
        shapes |= {f"layers.{index}.self_attn.{name}_proj": (WIDTH, WIDTH) for name in ("q", "k", "v", "out")}
        shapes |= {f"layers.{index}.fc1": (2 * WIDTH, WIDTH), f"layers.{index}.fc2": (WIDTH, 2 * WIDTH)}
        shapes |= {f"layers.{index}.{name}_layer_norm": (WIDTH,) for name in ("self_attn", "final")}
    random, weights = np.random.RandomState(0), {}  # unlike a Generator's, its stream is frozen
    for name, shape in shapes.items():
        weights[f"encoder.{name}.weight"] = random.normal(len(shape) == 1, 0.1, shape).astype(np.float32)
        weights[f"encoder.{name}.bias"] = random.normal(0, 0.1, shape[0]).astype(np.float32)
    directory.mkdir(exist_ok=True)
    save_file(weights, directory / "model.safetensors")
    config = {"encoder_layers": LAYER_COUNT, "encoder_attention_heads": 2, "num_mel_bins": MEL_BINS, "d_model": WIDTH}
    (directory / "config.json").write_text(json.dumps(config | {"model_type": "whisper"}))
    return str(directory)
