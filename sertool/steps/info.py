"""`info`: what a file holds and how it was made, or what a method's settings are."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sertool.errors import unknown_name
from sertool.formats import versions
from sertool.formats.atomic import PathLike
from sertool.formats.jsonlines import Row, read_rows
from sertool.formats.manifest import Clip, read_manifests
from sertool.formats.signatures import is_onnx_export
from sertool.methods.catalogue import METHODS
from sertool.methods.neural_settings import BACKBONES
from sertool.methods.recipe import make_recipe
from sertool.methods.settings import describe


def info(file_path: PathLike) -> dict[str, Any]:
    """Describe a manifest, store, model, backbone or predictions file."""
    path = Path(file_path)
    if str(path) == "builtin" and not path.is_file():
        return _model(path)
    with path.open("rb") as file:
        head = file.read(9)
    if head.startswith(b"\x89HDF"):
        return _store(path)
    if head[4:] == b"\0\0\0\0{" or is_onnx_export(path):  # a safetensors header is its length, then JSON
        return _model(path)
    with closing(read_rows([path])) as rows:
        _, _, first = next(rows)
    if "prediction" in first:
        return _predictions(path)
    return {"format": versions.MANIFEST} | _clips(read_manifests([path]))


def method_info(name: str, backbone: str | None = None) -> dict[str, Any]:
    """One method with its default settings, or for "methods", every method in a line."""
    if name == "methods":
        return {key: method.summary + "; reads target audio" * method.reads_target for key, method in METHODS.items()}
    if name not in METHODS:
        raise unknown_name("file or method", name, ["methods", *METHODS])
    recipe = make_recipe(
        name, holds=next((held for held, names in BACKBONES.items() if backbone in names), "vectors"), backbone=backbone
    )
    settings = {f"{key}={value}": meaning for key, value, meaning in describe(recipe.settings)}
    about = {"method": name, "summary": recipe.method.summary, "reads target audio": recipe.method.reads_target}
    return about | ({"backbone": recipe.backbone} if recipe.backbone else {}) | {"settings": settings}


def _clips(clips: Sequence[Clip]) -> dict[str, Any]:
    corpora: dict[str, list[Clip]] = {}
    for clip in clips:
        corpora.setdefault(clip.corpus, []).append(clip)
    described = {
        name: {
            "clips": len(members),
            "speakers": len({clip.speaker for clip in members} - {None}),
            "emotions": dict(sorted(Counter(clip.emotion or "unlabelled" for clip in members).items())),
        }
        | ({"augmented copies": copies} if (copies := sum(bool(clip.parent) for clip in members)) else {})
        | ({"synthetic": True} if any(clip.synthetic for clip in members) else {})
        for name, members in sorted(corpora.items())
    }
    return {"clips": len(clips), "corpora": described}


def _store(path: Path) -> dict[str, Any]:
    from sertool.formats.store import open_store

    file = open_store(path)
    store = file.store
    described = {"format": versions.STORE, "features": store.settings} | _clips(store.clips)
    described |= {"dimensions": store.features.shape[1]} if store.holds_vectors else {}
    described |= {"skipped": {entry["id"]: entry["cause"] for entry in file.skipped}} if file.skipped else {}
    return described | ({"shard": file.shard} if file.shard else {}) | {"made_with": file.made_with}


def _model(path: Path) -> dict[str, Any]:
    from sertool.models.loading import read_any_model, resolve_model_path

    model = read_any_model(resolve_model_path(path), role=None)
    classes = model.classes if model.role == "model" else f"{len(model.classes)} speakers"
    return (
        {"format": versions.MODEL, "role": model.role, "classes": classes}
        | model.description
        | ({} if model.is_calibrated else {"calibrated": False})
        | _stated(asdict(model.run) | {"class_prior": model.class_prior, "context": bool(model.context)})
        | {"features": model.feature_settings, "settings": model.method_settings}
        | {"trained_on": {"speakers": len(model.speaker_ids), "clips": len(model.audio_hashes)}}
        | {"curve_ends_at": {name: values[-1] for name, values in model.training_curve.items()}}
        | {"made_with": model.library_versions}
    )


def _predictions(path: Path) -> dict[str, Any]:
    from sertool.formats.prediction_table import read_predictions

    table = read_predictions([path])
    sizes = Counter(table.run.tolist())
    runs = {f"run {number + 1}": _stated(run) | {"clips": sizes[number]} for number, run in enumerate(table.runs)}
    return {"format": versions.PREDICTIONS, "rows": len(table.run)} | runs


def _stated(run: Row) -> Row:
    return {name: value for name, value in run.items() if value or name in ("seed", "used_target_audio")}
