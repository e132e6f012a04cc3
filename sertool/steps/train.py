"""`train` and `pretrain`: stores to a model file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sertool.errors import SertoolError, UsageError
from sertool.formats.atomic import PathLike, as_paths
from sertool.formats.checkpoint import checkpoint_path
from sertool.methods.catalogue import find_method
from sertool.methods.recipe import make_recipe
from sertool.models.class_prior import validate_class_prior
from sertool.training.data import Unlabelled
from sertool.training.fitting import fit_model, train_model
from sertool.training.writing import finish, joining_order, read_sources


def train(
    stores: PathLike | Sequence[PathLike],
    output: PathLike,
    method: str = "erm",
    *,
    target: str | None = None,
    classes: Sequence[str] = (),
    backbone: str | None = None,
    init: str | None = None,
    normalize: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    context: bool = False,
    class_prior: Mapping[str, float] | None = None,
    name: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Path:
    """Train on every labelled clip outside the `target` corpus."""
    adapts = find_method(method).reads_target
    if adapts and not target:
        raise UsageError(f"{method} adapts to unlabelled audio: name its corpus with --target")
    paths, output = as_paths(stores), Path(output)
    store, source = read_sources(paths, output, "a model", init, target)
    recipe = make_recipe(
        method,
        settings,
        holds=store.holds,
        backbone=backbone,
        init=init,
        normalize=normalize,
        preset=preset,
        context=context,
    )
    unlabelled = Unlabelled.from_store(store.where(lambda clip: clip.corpus == target)) if adapts else None
    if unlabelled and not unlabelled.speaker_ids:
        raise SertoolError(f"{target} has only augmented copies here, and a method adapts to original clips")
    order = joining_order(recipe, paths)
    model = train_model(recipe, source, classes, target, unlabelled, seed, device, checkpoint_path(output), order)
    prior = model.class_prior if class_prior is None else validate_class_prior(class_prior, model.classes)
    model = replace(model, run=replace(model.run, name=name), class_prior=prior)
    return finish(model, output)


def pretrain(
    stores: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    target: str | None = None,
    backbone: str | None = None,
    init: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Path:
    """Train a ResNet, or the diarization TDNN, to classify speakers. Emotion labels are not used."""
    paths, output = as_paths(stores), Path(output)
    store, source = read_sources(paths, output, "a backbone", init, target)
    if store.holds != "logmel":
        raise SertoolError(f"{paths[0]}: holds {store.holds}; pretrain needs `featurize --features logmel`")
    recipe = make_recipe("pretrain", settings, holds="logmel", backbone=backbone, init=init, preset=preset)
    source, order = source.where(lambda clip: clip.speaker is not None), joining_order(recipe, paths)
    if len({clip.speaker_id for clip in source.clips}) < 2:
        raise SertoolError(f"{paths[0]}: pretrain needs clips of at least two named speakers")
    model = fit_model(recipe, source, target, None, seed, device, checkpoint_path(output), order)
    return finish(model, output)
