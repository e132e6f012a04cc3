"""Source clips and a recipe to a model. `train`, `pretrain` and `sweep` all come through here."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from sertool.adaptation.normalizer import Normalizer, as_vectors, shift_features
from sertool.adaptation.sources import centre_sources
from sertool.balance import build_class_mask, compute_source_weights
from sertool.errors import SertoolError
from sertool.features.catalogue import format_feature_label
from sertool.formats.checkpoint import CheckpointFile
from sertool.formats.predictions import Run
from sertool.formats.shards import digest
from sertool.formats.store import Store, settings_difference
from sertool.formats.versions import made_with
from sertool.methods.recipe import Recipe, make_recipe
from sertool.models.emotion_model import DEFAULT_CLASS_PRIOR, EmotionModel, NetworkWeights
from sertool.models.loading import resolve_model_path
from sertool.models.serialization import read_model
from sertool.progress import log
from sertool.ridge import LinearModel
from sertool.scoring.calibration import fit_class_bias, fit_temperature
from sertool.scoring.splits import calibration_folds, numbered
from sertool.training.classes import select_classes
from sertool.training.data import FitResult, TrainingData, Unlabelled, build_sample_groups
from sertool.training.ratings import fit_ratings, rating_names


def read_backbone(recipe: Recipe, store: Store) -> EmotionModel | None:
    """The model that a new one is built on: a pretrained ResNet, or the one whose fine-tuned encoder made the store."""
    if path := store.settings.get("tuned_in"):
        tuned = read_model(resolve_model_path(path))
        if settings_difference(tuned.feature_settings, store.settings):
            raise SertoolError(f"{path}: has changed since its encoder made the store; run `featurize` again")
        return tuned
    if recipe.init in (None, "imagenet") or store.holds == "audio":
        return None
    backbone = read_model(recipe.init, role="backbone")
    if backbone.run.backbone != recipe.backbone:
        raise SertoolError(f"{recipe.init}: is a {backbone.run.backbone}; pass that as --backbone")
    if difference := settings_difference(backbone.feature_settings, store.settings):
        raise SertoolError(f"{recipe.init} and the store were made with different feature settings: {difference}")
    return backbone


def train_model(
    recipe: Recipe, source: Store, classes: Sequence[str], target_name: str | None, target: Unlabelled | None,
    seed: int, device: str, checkpoint: Path | None = None, corpus_order: Sequence[str] = (),
) -> EmotionModel:  # fmt: skip
    """The classes that the recipe learns, and beside them any ratings that the sources have."""
    rated = bool(rating_names(source))
    if rated and not classes and not any(clip.emotion for clip in source.clips):
        return fit_ratings(_build_classless_model(recipe, source, target_name, seed), source)
    labelled = select_classes(source, classes)
    model = fit_model(recipe, labelled, target_name, target, seed, device, checkpoint, corpus_order)
    if rated and source.holds == "audio":
        from sertool.training.families.tuned import embed_rated_clips

        source = embed_rated_clips(model, source, seed, device)
    return fit_ratings(model, source)


def _build_classless_model(recipe: Recipe, source: Store, target_name: str | None, seed: int) -> EmotionModel:
    if recipe.family != "ridge" or recipe.normalize != "none" or "tuning" in source.settings:
        raise SertoolError("the sources have ratings but no emotions, which takes the default method and encoder")
    run = Run(
        recipe.name,
        format_feature_label(source.settings),
        [],
        seed,
        False,
        target_name,
        training_clips=source.fingerprint(),
    )
    width = source.features.shape[1]
    no_classes = LinearModel(*(np.zeros(shape, np.float32) for shape in (width, width, (width, 0), 0)))
    return EmotionModel([], no_classes, source.settings, run, library_versions=made_with())


def fit_model(
    recipe: Recipe,
    source: Store,
    target_name: str | None,
    target: Unlabelled | None,
    seed: int,
    device: str,
    checkpoint: Path | None = None,
    corpus_order: Sequence[str] = (),
) -> EmotionModel:
    """`source` holds the training clips alone. `target` is given only to a method that adapts."""
    pretraining = recipe.method.learns_speakers
    names = [clip.speaker_id if pretraining else str(clip.training_label) for clip in source.clips]
    backbone = read_backbone(recipe, source)
    sources, clips = source.corpora, source.fingerprint()
    identity = digest(
        [recipe.name, asdict(recipe.settings), recipe.backbone, recipe.normalize, seed, clips]
        + [backbone.run.model if backbone else recipe.init, target and target.fingerprint(), list(corpus_order)]
        + ["context"] * recipe.context
    )
    labels, groups = (
        numbered(names),
        build_sample_groups(source, [name for name in corpus_order if name in sources] or sources),
    )
    data = TrainingData(
        recipe,
        source.features,
        labels,
        groups,
        [] if pretraining else calibration_folds(groups, labels),
        seed,
        device,
        target=target.features if target else None,
        trunk=_get_trunk_weights(backbone),
        checkpoints=CheckpointFile(checkpoint, identity) if checkpoint else None,
    )
    data, normalizer = _remove_offsets(data, target) if recipe.removes_offsets else (data, None)
    fitted = import_module(f"sertool.training.families.{data.recipe.family}").fit(data)  # only it is imported
    features = {name: value for name, value in (fitted.features or source.settings).items() if name != "tuned_in"}

    seen_corpora = _list_seen_corpora(backbone) if backbone else []
    if is_overconfident := "tuning" in source.settings and bool(set(seen_corpora) & set(sources)):
        log.warning("the encoder was tuned on these sources, so the probabilities will be too sure on new speech")
    run = Run(
        method=recipe.name,
        features=format_feature_label(features),
        sources=sources,
        seed=seed,
        used_target_audio=bool(target) or recipe.normalize != "none" or target_name in seen_corpora,
        target=target_name,
        backbone=recipe.backbone,
        normalize=recipe.normalize,
        settings=recipe.changed,
        preset=recipe.preset,
        pretrained="+".join(seen_corpora) or recipe.init,
        augmented=any(clip.parent for clip in source.clips),
        synthetic=any(clip.synthetic for clip in source.clips),
        model=identity,
        training_clips=clips,
    )
    logit_scale, logit_bias = _calibrate_logits(data, fitted, sorted(set(names)))
    model = EmotionModel(
        classes=sorted(set(names)),
        classifier=fitted.classifier,
        feature_settings=features,
        run=run,
        role="backbone" if pretraining else "model",
        logit_scale=logit_scale,
        logit_bias=logit_bias,
        is_calibrated=bool(fitted.held_out) and not is_overconfident,
        use_ood_scaling=bool(fitted.ood_scores),
        class_prior={name: weight for name, weight in DEFAULT_CLASS_PRIOR.items() if name in names},
        lora_weights=backbone.lora_weights if backbone else fitted.lora_weights,
        normalizer=normalizer,
        source_statistics=None if normalizer else fitted.source_statistics,
        speaker_subspace=None if fitted.speaker_subspace is None else fitted.speaker_subspace.astype(np.float16),
        speaker_ids=sorted({clip.speaker_id for clip in source.clips}.union(backbone.speaker_ids if backbone else ())),
        audio_hashes=sorted(set(source.hashes).union(backbone.audio_hashes if backbone else ())),
        method_settings=asdict(recipe.settings),
        training_curve=fitted.curve,
        library_versions=made_with(),
    )
    if recipe.context:
        from sertool.training.context import fit_context_model  # which imports torch

        # It has learned how common neutral is, so it takes the default prior's place.
        context = fit_context_model(model, data, source)
        model = replace(model, context=context, class_prior={}, library_versions=made_with())
    return model


def _get_trunk_weights(backbone: EmotionModel | None) -> dict[str, np.ndarray] | None:
    if not (backbone and isinstance(backbone.classifier, NetworkWeights)):
        return None
    weights = backbone.classifier.state_dict
    return {name.removeprefix("trunk."): weights[name] for name in weights if name.startswith("trunk.")}


def _remove_offsets(data: TrainingData, target: Unlabelled | None) -> tuple[TrainingData, Normalizer]:
    by, groups, vectors = data.recipe.normalize, data.groups, as_vectors(data.features)
    offset_groups = groups.speakers if by == "speaker" else groups.corpora
    centred = centre_sources(vectors, data.labels, groups.corpora, offset_groups, data.folds, rescale=by == "corpus")
    centred_data = replace(data, features=shift_features(data.features, vectors, centred.features), centred=centred)
    normalizer = Normalizer(by, centred.statistics)
    if not target:
        return centred_data, normalizer
    normalizer = normalizer.fit_target(target.features, target.speaker_ids)
    if data.recipe.method.falls_back and normalizer.has_dominant_class:
        log.warning("one emotion seems to dominate the target, so adapting is unsafe; the model is the default one")
        return replace(data, recipe=make_recipe()), normalizer.disable_offsets()
    return replace(centred_data, target=normalizer(target.features, target.speaker_ids)), normalizer


def _calibrate_logits(data: TrainingData, fitted: FitResult, classes: list[str]) -> tuple[float, np.ndarray]:
    """The scale and the bias. Only assumed-neutral clips need a bias: they make a new corpus sound too neutral."""
    bias = np.zeros(len(classes), np.float32)
    if not fitted.held_out:
        if not data.recipe.method.learns_speakers:
            log.warning("the probabilities are not calibrated, as no source clips could be held out")
        return 1.0, bias
    rows = fitted.held_out_rows
    rows = np.concatenate([validation_indices for _, validation_indices in data.folds]) if rows is None else rows
    scores = np.concatenate(fitted.held_out) / (np.concatenate(fitted.ood_scores) if fitted.ood_scores else 1)
    labels, groups = data.labels[rows], data.groups.take(rows)
    class_mask = build_class_mask(labels, groups.corpora, data.class_count) | groups.assumed_neutral[:, None]
    scale = fit_temperature(scores, labels, class_mask)
    if not (groups.assumed_neutral.any() and "neutral" in classes):
        return scale, bias
    # At full weight, the labels that are only assumed would cost the labelled classes too much recall.
    weights = compute_source_weights(labels, groups.corpora, groups.assumed_neutral)
    weights[groups.assumed_neutral] /= 2
    neutral = classes.index("neutral")
    for _ in range(3):  # coordinate descent
        bias[neutral] = fit_class_bias(scores * scale, labels, weights, class_mask, neutral)
        scale = fit_temperature(scores + bias / scale, labels, class_mask)
    return scale, bias


def _list_seen_corpora(backbone: EmotionModel) -> list[str]:
    earlier = backbone.run.pretrained
    return [*(earlier.split("+") if earlier else ()), *backbone.run.sources]
