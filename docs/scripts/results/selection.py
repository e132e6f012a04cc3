"""The UAR after adapting to 60 clips, by how they were selected.

python -m docs.scripts.results.selection DIRECTORY MODEL...

Each corpus, whose store is in DIRECTORY, is scored with the first MODEL that was not trained on it.
True labels stand in for the listener.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.special import softmax

from docs.scripts.results.pages import write_table
from docs.scripts.results.sample import sample_clips
from docs.scripts.results.yardsticks import NINE
from sertool.formats.manifest import Clip
from sertool.formats.store import Store, read_stores
from sertool.inference.classifier import EmotionClassifier
from sertool.labelling.selection import select_utterances
from sertool.labelling.utterances import Utterance
from sertool.models.serialization import read_model
from sertool.scoring.metrics import uar
from sertool.training.adapting import adapt_with_labels

LABEL_COUNT, DRAW_COUNT = 60, 20
EMOTIONAL_COUNT = 100  # in the mostly neutral pool, which has three times as many neutral clips


def build_neutral_pool(features, labels, speakers, neutral, random):
    """A pool that is 75 % neutral. The corpora have too few neutral clips, so more are synthesised.

    Each is a speaker's neutral mean plus a random rotation of two residuals, which keeps the mean and the covariance.
    """
    emotional, originals = np.flatnonzero(labels != neutral)[:EMOTIONAL_COUNT], np.flatnonzero(labels == neutral)
    indices = np.concatenate([emotional, np.resize(originals, 3 * len(emotional))])
    residuals = np.zeros_like(features)
    for speaker in np.unique(speakers[originals]):
        members = originals[speakers[originals] == speaker]
        residuals[members] = features[members] - features[members].mean(0)
    pool, copies = features[indices], indices[len(emotional) + len(originals) :]
    angles = random.uniform(0, 2 * np.pi, (len(copies), 1)).astype(np.float32)
    partners = random.choice(originals, len(copies))
    pool[len(pool) - len(copies) :] += (np.cos(angles) - 1) * residuals[copies] + np.sin(angles) * residuals[partners]
    order = random.permutation(len(indices))
    return pool[order], labels[indices[order]], speakers[indices[order]]


def rank_pool(model, features, speakers):
    """Each strategy's order of a shuffled pool."""
    log_prior = np.log([model.class_prior.get(name, 1) for name in model.classes])
    scores = softmax(EmotionClassifier(model).compute_logits(features)[0] + log_prior, 1).round(6)
    utterances = [
        Utterance(Clip(str(index), "", speaker=str(speaker)), dict(zip(model.classes, row, strict=True)))
        for index, (speaker, row) in enumerate(zip(speakers, scores.tolist(), strict=True))
    ]
    return {
        "random": np.arange(len(features)),
        "`label`: stratified by predicted class and speaker": [
            int(utterance.clip.id) for utterance in select_utterances(utterances, LABEL_COUNT)
        ],
    }


def score_corpus(model, store):
    """Yield (strategy, pool name, UAR) for each draw. Half of the speakers are the pool, and the rest are scored."""
    labels = np.array([model.classes.index(clip.emotion) for clip in store.clips])
    speakers = np.unique([clip.speaker_id for clip in store.clips], return_inverse=True)[1]
    for draw in range(DRAW_COUNT):
        random = np.random.default_rng(draw)
        in_pool = random.permutation(speakers.max() + 1)[speakers] < (speakers.max() + 1) // 2
        indices = random.permutation(np.flatnonzero(in_pool))
        pool = store.features[indices], labels[indices], speakers[indices]
        pools = {"as recorded": pool, "75 % neutral": build_neutral_pool(*pool, model.classes.index("neutral"), random)}
        test_features, test_labels = store.features[~in_pool], labels[~in_pool]
        for pool_name, (pool_features, pool_labels, pool_speakers) in pools.items():
            for strategy, order in rank_pool(model, pool_features, pool_speakers).items():
                selected = order[:LABEL_COUNT]
                clips = [
                    Clip(str(index), "", speaker=str(pool_speakers[index]), emotion=model.classes[pool_labels[index]])
                    for index in selected
                ]
                adapted, _ = adapt_with_labels(
                    model, Store({}, clips, [clip.id for clip in clips], pool_features[selected])
                )
                predictions = adapted.classifier(test_features).argmax(1)
                yield strategy, pool_name, 100 * uar(test_labels, predictions)


def main(store_directory, *model_paths):
    store = read_stores([Path(store_directory, f"{name}.h5") for name in NINE]).where(lambda clip: not clip.parent)
    store, models = store.take(sample_clips(store.clips, 700)), [read_model(Path(path)) for path in model_paths]
    results = defaultdict(lambda: defaultdict(list))
    for corpus in store.corpora:
        model = next(model for model in models if corpus not in model.run.sources)
        for strategy, pool_name, score in score_corpus(model, store.where(lambda clip, c=corpus: clip.corpus == c)):
            results[strategy][pool_name].append(score)
    header = ["selection", *(title for name in results["random"] for title in (f"UAR, {name}", "gain"))]
    rows = []
    for strategy, pools in results.items():
        rows.append([strategy])
        for pool_name, scores in pools.items():
            gains = (np.array(scores) - results["random"][pool_name]).reshape(-1, DRAW_COUNT).mean(1)
            standard_error = gains.std(ddof=1) / len(gains) ** 0.5
            rows[-1] += [float(np.mean(scores)), f"{gains.mean():+z.1f} ± {standard_error:.1f}" if gains.any() else ""]
            print(strategy, pool_name, dict(zip(store.corpora, gains.round(1).tolist(), strict=True)), sep="\t")
    write_table("selection", header, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
