"""Domain adaptation of a trained model to a user's own clips: few-shot with labels, or unsupervised."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sertool.adaptation.few_shot import (
    add_local_bias,
    add_rehearsal_samples,
    fit_few_shot_classifier,
    fit_majority_bias,
    fit_one_class_bias,
)
from sertool.adaptation.normalizer import Normalizer
from sertool.errors import SertoolError
from sertool.formats.predictions import Run
from sertool.formats.shards import digest
from sertool.formats.store import Store
from sertool.inference.classifier import EmotionClassifier
from sertool.models.emotion_model import EmotionModel
from sertool.progress import log
from sertool.ridge import LinearModel
from sertool.scoring.calibration import fit_temperature
from sertool.scoring.splits import source_folds
from sertool.training.classes import MOST_CLASSES
from sertool.training.data import Unlabelled, build_sample_groups

_ABSENT_CLASS_PRIOR = 0.25


class CrossValidation(NamedTuple):
    """The true and predicted class names of labelled clips that were held out in turn. Every class competes."""

    labels: np.ndarray
    before: np.ndarray
    after: np.ndarray
    by_speaker: bool


def get_adaptable_classifier(model: EmotionModel) -> LinearModel:
    is_transductive = model.normalizer and not model.normalizer.target_offsets
    if not isinstance(model.classifier, LinearModel) or not model.classes or is_transductive:
        raise SertoolError("adapt takes a linear model of emotions, as `train` makes by default, without --normalize")
    return model.classifier


def adapt_with_labels(model: EmotionModel, labelled: Store) -> tuple[EmotionModel, CrossValidation | None]:
    linear, features = get_adaptable_classifier(model), labelled.features
    names = [str(clip.training_label) for clip in labelled.clips]
    classes = model.classes + sorted(set(names) - set(model.classes))
    statistics = model.normalizer.statistics if model.normalizer else model.source_statistics
    if len(classes) > MOST_CLASSES:
        raise SertoolError(f"the model and the clips have {len(classes)} different labels; the limit is {MOST_CLASSES}")
    if len(set(names)) < 2 and not statistics:
        raise SertoolError(
            f"every clip is labelled {names[0]}, which needs a model from the default `train`; label two classes"
        )
    if model.normalizer:
        features = model.normalizer(features, [clip.speaker_id for clip in labelled.clips])
    labels, new_class_count = np.array(list(map(classes.index, names))), len(classes) - len(model.classes)
    is_one_class = len(set(names)) == 1 and not new_class_count
    linear = linear.rescale(model.logit_scale, model.logit_bias)

    def pad_new_classes(array: np.ndarray) -> np.ndarray:
        return np.pad(array, ((0, 0), (0, new_class_count)))

    # Without the sources' class offsets, the classes with no label are masked instead of rehearsed.
    class_offsets = pad_new_classes(statistics.class_offsets.T).T if statistics else None

    def get_samples(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if class_offsets is None:
            return features[indices], labels[indices]
        return add_rehearsal_samples(
            features[indices], labels[indices], class_offsets, np.setdiff1d(range(len(classes)), labels)
        )

    def fit_classifier(indices: np.ndarray) -> LinearModel:
        if class_offsets is not None and is_one_class:
            class_bias = fit_one_class_bias(linear, features[indices], labels[0])
            return add_local_bias(linear, features[indices], class_offsets, labels[0], class_bias)
        fit = partial(fit_few_shot_classifier, linear, model.speaker_subspace, class_count=len(classes))
        masked, (inputs, targets) = fit(features[indices], labels[indices]), get_samples(indices)
        rehearsed = fit(inputs, targets) if len(targets) > len(indices) else masked
        # Masking lowers the unlabelled classes' recall, and rehearsal the labelled ones'. Their mean beats both.
        weights, bias = (masked.weights + rehearsed.weights) / 2, (masked.bias + rehearsed.bias) / 2
        return replace(masked, weights=weights, bias=bias)

    groups, validation, logit_scale = build_sample_groups(labelled, labelled.corpora), None, 1.0
    adapted, order = fit_classifier(np.arange(len(labels))), np.argsort(classes)
    if folds := source_folds(groups, labels):
        fits = [(fit_classifier(train_indices), indices) for train_indices, indices in folds]
        held_out, class_names = np.concatenate([indices for _, indices in folds]), np.array(classes)
        before = EmotionClassifier(model).compute_logits(features[held_out])[0].argmax(1)
        logits = np.concatenate([fit(features[indices]) for fit, indices in fits])
        if class_offsets is not None and "neutral" in names:
            # The fit weights all classes equally, which on mostly neutral speech would raise the false alarms.
            neutral = classes.index("neutral")
            bias = fit_majority_bias(logits, labels[held_out], neutral, before)
            logits[:, neutral] += bias
            adapted = add_local_bias(adapted, features, class_offsets, neutral, bias)
        after = logits.argmax(1)
        by_speaker = not set(groups.speakers[folds[0][0]]) & set(groups.speakers[folds[0][1]])
        validation = CrossValidation(class_names[labels[held_out]], class_names[before], class_names[after], by_speaker)
        samples = [(fit(inputs), targets) for fit, indices in fits for inputs, targets in [get_samples(indices)]]
        logit_scale = 1.0 if is_one_class else fit_temperature(*map(np.concatenate, zip(*samples, strict=True)))
    context = model.context
    if context:  # the old classes keep their contrasts: a few-shot update varies on calm speech, and misleads the gate
        contrast_weights = np.hstack([context.contrast_weights, adapted.weights[:, len(model.classes) :]])
        context = replace(context.compensate_logit_scale(logit_scale), contrast_weights=contrast_weights[:, order])
    if statistics and class_offsets is not None:
        statistics = replace(statistics, class_offsets=class_offsets[order])
    return replace(
        model,
        classes=sorted(classes),
        classifier=replace(adapted, weights=adapted.weights[:, order], bias=adapted.bias[order]),
        logit_scale=logit_scale,
        logit_bias=0.0,
        is_calibrated=bool(folds),
        use_ood_scaling=False,  # the user's clips are now in distribution, however far from the sources
        context=context,
        class_prior=model.class_prior if is_one_class else _update_class_prior(model, labelled),
        normalizer=replace(model.normalizer, statistics=statistics) if model.normalizer and statistics else None,
        source_statistics=statistics,
        run=replace(_build_run(model, labelled.corpora, labelled.fingerprint()), used_target_labels=True),
        speaker_ids=sorted({clip.speaker_id for clip in labelled.clips}.union(model.speaker_ids)),
        audio_hashes=sorted({*labelled.hashes, *model.audio_hashes}),
        description=_drop_scores(model),
    ), validation


def adapt_without_labels(model: EmotionModel, target: Unlabelled, corpora: list[str]) -> EmotionModel:
    get_adaptable_classifier(model)
    if model.run.used_target_labels:
        raise SertoolError(
            "the model has learned from labelled clips, which removed their offset; start from the original"
        )
    if not (statistics := model.normalizer.statistics if model.normalizer else model.source_statistics):
        raise SertoolError("without labels, adapt needs a model from this release's default `train`; train it again")
    normalizer = Normalizer("speaker", statistics).fit_target(target.features, target.speaker_ids)
    if normalizer.has_dominant_class:
        log.warning("one emotion seems to dominate the clips, so their offset stays; label a few of each emotion")
        normalizer = normalizer.disable_offsets()
    run = replace(_build_run(model, corpora, target.fingerprint()), normalize="speaker")
    return replace(model, run=run, normalizer=normalizer, description=_drop_scores(model))


def _update_class_prior(model: EmotionModel, labelled: Store) -> dict[str, float]:
    """A labelling page samples every predicted class, so a class that got no label there is rare in the recordings."""
    if not all("model_prediction" in clip.extra for clip in labelled.clips):
        return model.class_prior
    labels = {clip.training_label for clip in labelled.clips}
    prior = {name: weight for name, weight in model.class_prior.items() if weight != _ABSENT_CLASS_PRIOR}
    return prior | {name: _ABSENT_CLASS_PRIOR for name in model.classes if name not in labels}


def _drop_scores(model: EmotionModel) -> dict:
    """The original's scores do not hold for the adapted model."""
    return {name: value for name, value in model.description.items() if name != "scores"}


def _build_run(model: EmotionModel, corpora: list[str], clips_digest: str) -> Run:
    run = replace(model.run, used_target_audio=True, target="+".join(corpora))
    return replace(
        run, model=digest([run.model, clips_digest]), training_clips=digest([run.training_clips, clips_digest])
    )
