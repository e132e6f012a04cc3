"""The tables of unseen corpora, from the files of results.mk.

python -m docs.scripts.results.yardsticks STORES MODELS
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from docs.scripts.results.describe import SCORES
from docs.scripts.results.pages import write_table
from sertool.formats.store import read_stores
from sertool.inference.classifier import EmotionClassifier
from sertool.methods.recipe import make_recipe
from sertool.models.serialization import read_model
from sertool.scoring.calibration import softmax
from sertool.scoring.metrics import calibration_error, uar
from sertool.training.adapting import adapt_with_labels, adapt_without_labels
from sertool.training.data import Unlabelled
from sertool.training.fitting import fit_model

FOLDS = {"A": ("ravdess", "emotale", "turev"), "B": ("emodb", "tess", "ased"), "C": ("cremad", "emovo", "emospeech")}
NINE, CONFIRMATION = sorted(name for names in FOLDS.values() for name in names), ["banglaser", "indowave"]
CONDITIONS, DRAW_COUNT, EPISODE_COUNT = ("phone", "noise", "room"), 10, 100
MIXES = "balanced", "75 % neutral", "one emotion"


def compute_logits(model, test):
    return EmotionClassifier(model).classify_embeddings(test.clips, test.features).logits


def score_logits(model, test, logits, indices=slice(None)):
    """UAR and calibration error, among the emotions that the corpus has."""
    labels = np.array([clip.emotion for clip in test.clips])
    scores = softmax(logits[:, np.searchsorted(model.classes, classes := np.unique(labels))])
    predictions = classes[scores.argmax(1)]
    return 100 * uar(labels[indices], predictions), 100 * calibration_error(
        scores.max(1), labels[indices] == predictions
    )


def measure_uar(model, test):
    return score_logits(model, test, compute_logits(model, test))[0]


def measure_few_shot_gain(model, store, shots, random, classes=None):
    speaker_ids = random.permutation(sorted({clip.speaker_id for clip in store.clips}))
    labelled_speakers, counts, indices = set(speaker_ids[: len(speaker_ids) // 2]), Counter(), []
    for index in random.permutation(len(store.clips)):
        clip = store.clips[index]
        if (
            clip.speaker_id in labelled_speakers
            and counts[clip.emotion] < shots
            and clip.emotion in (classes or [clip.emotion])
        ):
            counts[clip.emotion] += 1
            indices.append(index)
    test = store.where(lambda clip: clip.speaker_id not in labelled_speakers)
    return measure_uar(adapt_with_labels(model, store.take(sorted(indices)))[0], test) - measure_uar(model, test)


def measure_context_gain(model, test, mix):
    """On episodes of 4 to 12 clips of one speaker. NaN if no speaker has enough clips for the mix."""
    random, classifier, logits = np.random.default_rng(0), EmotionClassifier(model), compute_logits(model, test)
    labels, speaker_ids = (np.array([getattr(clip, name) for clip in test.clips]) for name in ("emotion", "speaker_id"))
    emotions, episodes = np.unique(labels), []
    for speaker_id in random.choice(speaker_ids, EPISODE_COUNT):
        others = random.choice(emotions[emotions != "neutral"], 3).tolist()
        drawn = [np.resize(random.permutation(emotions), 12), ["neutral"] * 9 + others, others[:1] * 12][
            MIXES.index(mix)
        ]
        pools = (
            (np.flatnonzero((speaker_ids == speaker_id) & (labels == name)), size)
            for name, size in Counter(drawn).items()
        )
        if len(episode := np.concatenate([random.permutation(pool)[:size] for pool, size in pools])) >= 4:
            episodes.append(episode)
    if not episodes:
        return np.nan
    refined = np.vstack(
        [classifier.apply_context(test.clips[0], logits[rows], test.features[rows]) for rows in episodes]
    )
    indices = np.concatenate(episodes)
    return score_logits(model, test, refined, indices)[0] - score_logits(model, test, logits[indices], indices)[0]


def measure_arousal_auc(model, test):
    test = test.where(lambda clip: clip.emotion in ("anger", "sadness"))
    if "arousal" not in model.run.scales or len({clip.emotion for clip in test.clips}) < 2:
        return np.nan
    arousal = EmotionClassifier(model).compute_ratings(test.features)[:, list(model.run.scales).index("arousal")]
    return 100 * roc_auc_score([clip.emotion == "anger" for clip in test.clips], arousal)


def measure_corpus(model, test, poor):
    figures = dict(zip(("clean", "calibration"), score_logits(model, test, compute_logits(model, test)), strict=True))
    figures |= {mix: measure_context_gain(model, test, mix) for mix in MIXES}
    figures["arousal"] = measure_arousal_auc(model, test)
    if poor.clips:
        for condition in CONDITIONS:
            figures[condition] = measure_uar(
                model, poor.where(lambda clip, name=condition: clip.extra["condition"] == name)
            )
        adapted = adapt_without_labels(model, Unlabelled.from_store(test), test.corpora)
        figures["no labels"] = measure_uar(adapted, test) - figures["clean"]
        for title, shots, classes in (
            ("5 labelled clips a class", 5, None),
            ("20 labelled clips a class", 20, None),
            ("20 of anger and of neutral only", 20, ["anger", "neutral"]),
        ):
            randoms = map(np.random.default_rng, range(DRAW_COUNT))
            figures[title] = np.mean([measure_few_shot_gain(model, test, shots, random, classes) for random in randoms])
    return figures


def measure_all(store_directory, model_directory):
    """Each figure, by corpus."""
    store = read_stores([store_directory / f"{name}.h5" for name in NINE + CONFIRMATION]).where(
        lambda clip: not clip.parent
    )
    poor, figures = read_stores(model_directory / "poor.h5"), defaultdict(dict)
    for fold, targets in (FOLDS | {"confirmation": CONFIRMATION}).items():
        model = read_model(model_directory / f"{fold}.safetensors")
        source = store.where(lambda clip, sources=model.run.sources: clip.corpus in sources)
        default = fit_model(make_recipe(), source, None, None, 0, "cpu")
        for name in targets:
            test, poor_test = (whole.where(lambda clip, name=name: clip.corpus == name) for whole in (store, poor))
            measured = measure_corpus(model, test, poor_test) | {
                "default": measure_uar(default, test),
                "clips": len(test.clips),
            }
            for title, value in measured.items():
                figures[title][name] = value
    return figures


def write_tables(figures):
    def get_mean(title):
        return float(np.nanmean([figures[title][name] for name in NINE]))

    def format_line(title, key, pattern="z.1f", extra_corpora=()):
        values = [
            *(figures[key][name] for name in NINE),
            get_mean(key),
            *(figures[key][name] for name in extra_corpora),
        ]
        return [title, *("" if np.isnan(value) else format(value, pattern) for value in values)]

    titles = {"the built-in recipe": "clean", "plain `train`": "default", "calibration error": "calibration"}
    lines = [format_line(title, key, extra_corpora=CONFIRMATION) for title, key in titles.items()]
    lines += [
        format_line("arousal AUC", "arousal", extra_corpora=CONFIRMATION),
        format_line("clips", "clips", ".0f", CONFIRMATION),
    ]
    write_table("unseen", ["", *NINE, "mean", *CONFIRMATION], lines)
    write_table(
        "context",
        ["points gained", *NINE, "mean", *CONFIRMATION],
        [format_line(mix, mix, "+z.1f", CONFIRMATION) for mix in MIXES],
    )
    write_table("poor", ["", *NINE, "mean"], [format_line(condition, condition) for condition in CONDITIONS])
    gains = [title for title in figures if "label" in title or "only" in title]
    write_table("adapted", ["points gained", *NINE, "mean"], [format_line(title, title, "+z.1f") for title in gains])
    scores = {"method": "UAR in % of this recipe, on nine corpora that were left out of its training three at a time"}
    SCORES.write_text(
        json.dumps(scores | {name: round(get_mean(name), 1) for name in ("clean", *CONDITIONS)}, indent=1) + "\n"
    )


if __name__ == "__main__":
    write_tables(measure_all(*map(Path, sys.argv[1:])))
