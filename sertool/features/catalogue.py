"""The kinds of features, and how command-line options become feature settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sertool.errors import UsageError, unknown_name

FeatureSettings = dict[str, Any]

KINDS = ("whisper", "audio", "logmel", "stats", "is10", "egemaps", "hf:MODEL", "import:FILE")
PRESETS = {"default": ("base",), "accurate": ("base", "small")}
_WHISPER_SIZES = ("tiny", "base", "small", "medium", "large", "large-v2", "large-v3", "large-v3-turbo")


def parse_feature_settings(
    features: str, models: Sequence[str], layers: Sequence[int], preset: str | None
) -> FeatureSettings:
    """What the user asked for. The encoder adds the rest, such as the layers when none were named."""
    kind, colon, argument = features.partition(":")
    kind = kind.lower()
    if kind not in (name.partition(":")[0] for name in KINDS) or bool(argument) != (kind in ("hf", "import")):
        raise unknown_name("features", features, KINDS)
    if kind != "whisper" and (models or preset or (layers and kind != "hf")):
        raise UsageError(f"--model, --layer and --preset choose an encoder; they do not apply to {kind}{colon}")
    if kind not in ("whisper", "hf"):
        return {"kind": kind}
    if preset and (preset not in PRESETS or models):
        raise UsageError("give --preset or --model, not both") if models else unknown_name("preset", preset, PRESETS)
    models = [argument] if kind == "hf" else models or PRESETS[preset or "default"]
    return {
        "kind": kind,
        "model": [resolve_encoder_name(model) for model in models],
        "layers": [sorted(set(layers))] * len(models),
    }


def resolve_encoder_name(model: str) -> str:
    """A Whisper size, a hub name or a directory, as a name that is valid from any working directory."""
    size = model.removeprefix("whisper-")
    if size in _WHISPER_SIZES:
        return f"openai/whisper-{size}"
    if Path(model).is_dir():
        return str(Path(model).absolute())
    if model.startswith((".", "/")):
        raise UsageError(f"{model}: no such directory")
    if "/" not in model:
        raise unknown_name("model", model, (*_WHISPER_SIZES, "OWNER/NAME", "DIRECTORY"))
    return model


def choose_layers(model: str, depth: int, requested: list[int]) -> list[int]:
    """The middle third of an encoder separates emotions best; later layers specialize in the words."""
    layers = requested or sorted({max(1, round(depth * share)) for share in (1 / 3, 1 / 2, 2 / 3)})
    if not 1 <= layers[0] <= layers[-1] <= depth:
        raise UsageError(f"--layer: {model} has layers 1 to {depth}")
    return layers


def format_feature_label(settings: FeatureSettings) -> str:
    """A short name for tables, such as `whisper-base:2,3,4`."""
    encoders = zip(settings.get("model", ()), settings.get("layers", ()), strict=True)
    named = "+".join(f"{Path(model).name}:{','.join(map(str, layers))}" for model, layers in encoders)
    return (named or settings["kind"]) + " tuned" * ("tuning" in settings)
