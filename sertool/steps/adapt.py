"""`adapt`: a model and the user's clips to a better model."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from sertool.errors import SertoolError
from sertool.formats.atomic import PathLike
from sertool.formats.outputs import check_output
from sertool.formats.signatures import detect_kind
from sertool.formats.store import read_stores
from sertool.inference.evaluation import match_features
from sertool.inference.inputs import ClipsLike, gather_clips, list_inputs
from sertool.inference.recogniser import Recogniser
from sertool.inference.whole_clips import build_store
from sertool.models.loading import load_model
from sertool.models.serialization import write_model
from sertool.phrases import counted, some
from sertool.progress import log
from sertool.scoring.metrics import uar
from sertool.training.adapting import CrossValidation, adapt_with_labels, adapt_without_labels, get_adaptable_classifier
from sertool.training.data import Unlabelled
from sertool.training.writing import log_target_prior

_MIN_CLIPS_TO_COMPARE = 10  # of one class; with fewer, a single clip moves its recall by over 10 points


def adapt(
    model: PathLike | None, clips: ClipsLike, output: PathLike, *, labels: bool = True, name: str | None = None,
    skip_bad: bool = False, device: str = "auto", precision: str = "auto",
) -> Path:  # fmt: skip
    """`clips` are audio, manifests or stores. With `labels` false, or none to be had, only the offset is removed."""
    given, output = list_inputs(clips), Path(output)
    files = [path for path in given if isinstance(path, str | os.PathLike) and Path(path).is_file()]
    check_output(output, "a model", [*files, *([model] if model else [])])
    base = load_model(model)
    get_adaptable_classifier(base)
    recogniser = Recogniser(base, device=device, precision=precision)
    stores = [path for path in files if detect_kind(Path(path)) == "a store"]
    if stores and len(stores) < len(given):
        raise SertoolError(f"{stores[0]}: is a store; give only stores, or only audio and manifests")
    store = (
        match_features(recogniser, read_stores(stores), stores[0])
        if stores
        else build_store(gather_clips(given), recogniser.encoder, skip_bad)
    )

    labelled = store.where(lambda clip: labels and clip.training_label is not None)
    if labelled.clips:
        adapted, validation = adapt_with_labels(base, labelled)
        class_names = sorted({str(clip.training_label) for clip in labelled.clips})
        log.info(
            "%s: learned from %s: %s", output, counted(len(labelled.clips), "labelled clip"), some(class_names, 12)
        )
        _log_validation(validation, adapted.classes)
        if adapted.class_prior != base.class_prior:
            prior = ",".join(f"{name}={weight:g}" for name, weight in sorted(adapted.class_prior.items()))
            log.info(
                "the class prior in conversations is now %s; `predict --class-prior` replaces it", prior or "uniform"
            )
    else:
        if not (target := Unlabelled.from_store(store)).speaker_ids:
            raise SertoolError("the clips are all augmented copies, and a model adapts to original ones")
        adapted = adapt_without_labels(base, target, store.corpora)
        log.info("%s: adapted to %s", output, counted(len(target.speaker_ids), "unlabelled clip"))
        log_target_prior(adapted)
    name = name or f"{base.run.name or base.run.method} adapted"
    write_model(replace(adapted, run=replace(adapted.run, name=name)), output)
    return output


def _log_validation(validation: CrossValidation | None, classes: list[str]) -> None:
    if not validation:
        log.warning("too few clips to hold any out, so there is no score, and the probabilities are not calibrated")
        return
    labels, before, after, by_speaker = validation
    unit = "speakers" if by_speaker else "clips (of speakers that it trained on, so expect less on new ones)"
    scores = [100 * uar(labels, predictions) for predictions in (before, after)]
    log.info(
        "cross-validated UAR on held-out %s, among all %d classes: %.1f before, %.1f after", unit, len(classes), *scores
    )
    for name in classes:
        is_class, figures = labels == name, []
        for title, mask in (("recall", is_class), ("false alarms", ~is_class)):
            if mask.any():
                figures.append(f"{title} {np.mean(before[mask] == name):.0%} -> {np.mean(after[mask] == name):.0%}")
        count = int(is_class.sum())
        remark = "recall not measured" if not count else "too few to tell" * (count < _MIN_CLIPS_TO_COMPARE)
        log.info("  %s: %s", name, ", ".join(filter(None, [counted(count, "clip"), *figures, remark])))
