"""`train --context`: fits the speaker context model on episodes whose scores left their corpus out."""

from dataclasses import replace

import numpy as np
import torch

from sertool.errors import SertoolError
from sertool.formats.store import Store
from sertool.models.context import SpeakerContextModel, compute_context_inputs
from sertool.models.emotion_model import EmotionModel
from sertool.ridge import FOLD_TOLERANCE, LinearModel, classifier_equations, compute_ood_score
from sertool.scoring.calibration import fit_temperature
from sertool.scoring.splits import Split, calibration_folds
from sertool.training.contrast import fit_contrasts
from sertool.training.data import TrainingData
from sertool.training.episodes import ClassMix, Episode, sample_episodes

_MAX_EPISODE_COUNT, _STEP_COUNT, _HIDDEN_WIDTH = 12_000, 300, 8
_MIX_WEIGHTS = dict(zip(ClassMix, (3, 8, 2.5, 2, 1), strict=True))
_MIXED_NEUTRAL_SHARE = 0.3  # of the loss in episodes that are partly neutral, so that their few other clips count
_LOSS_EXPONENT = 0.7  # of generalized cross-entropy, which a corpus that is near chance cannot dominate
_WEIGHT_DECAY = 1e-4  # without it, the gate depends on which episodes were drawn


def fit_context_model(model: EmotionModel, data: TrainingData, source: Store) -> SpeakerContextModel:
    assert isinstance(model.classifier, LinearModel)
    inputs, is_neutral = model.classifier.standardize(data.features), np.equal(model.classes, "neutral") * 1.0
    folds = _build_labelled_folds(data)
    logits = _cross_fit_logits(model, data, inputs, folds)
    contrast_weights, contrasts = fit_contrasts(data, inputs, folds)
    is_held_out = np.isin(np.arange(len(inputs)), np.concatenate([[], *(indices for _, indices in folds)]))
    # Calm corpora are scored in sample: held out, they look like acted ones, and the gate learns only to say neutral.
    cells = 2 * data.groups.corpora + data.groups.assumed_neutral
    usable = is_held_out | data.groups.assumed_neutral
    random, episodes = np.random.default_rng(data.seed), list[Episode]()
    episode_count = min(_MAX_EPISODE_COUNT, 4 * len(data.labels))
    for cell in (usable_cells := np.unique(cells[usable])):
        indices, count = np.flatnonzero(usable & (cells == cell)), episode_count // len(usable_cells)
        episodes += sample_episodes(source.clips, data.labels, is_neutral, indices, count, random)
    if not any(len(episode.indices) > 1 and episode.mix != ClassMix.ASSUMED_NEUTRAL for episode in episodes):
        raise SertoolError("--context: no source speaker that can be held out has several labelled clips")
    terms, statistics = zip(
        *(
            compute_context_inputs(logits[rows], contrasts[rows], inputs[rows].var(0).mean(), is_neutral)
            for _, rows in episodes
        ),
        strict=True,
    )
    return _train_gate(data, episodes, np.concatenate(terms), np.array(statistics), contrast_weights, is_neutral)


def _build_labelled_folds(data: TrainingData) -> list[Split]:
    """Each holds out labelled corpora, or speakers if there is one corpus, with their augmented copies."""
    labelled, everything = np.flatnonzero(~data.groups.assumed_neutral), np.arange(len(data.labels))
    held_out = [
        np.delete(labelled, kept) for kept, _ in calibration_folds(data.groups.take(labelled), data.labels[labelled])
    ]
    return [(np.delete(everything, indices), indices) for indices in held_out]


def _cross_fit_logits(model: EmotionModel, data: TrainingData, inputs: np.ndarray, folds: list[Split]) -> np.ndarray:
    """Each clip's logits, from the fold that held it out, if any."""
    weights, penalty = data.sample_weights, data.recipe.settings.ridge
    features = np.pad(inputs, ((0, 0), (0, 1)), constant_values=inputs.shape[1] ** 0.5)  # with an intercept
    targets = np.eye(data.class_count, dtype="f")[data.labels]
    whole, fold_equations = classifier_equations(features, targets, weights, data.class_mask, folds)
    scores = features @ whole.solve(penalty)
    for equations, (_, indices) in zip(fold_equations, folds, strict=True):
        scores[indices] = features[indices] @ equations.solve(penalty, FOLD_TOLERANCE)
    return scores / compute_ood_score(inputs) * model.logit_scale + model.logit_bias


def _train_gate(
    data: TrainingData, episodes: list[Episode], terms: np.ndarray, statistics: np.ndarray,
    contrast_weights: np.ndarray, is_neutral: np.ndarray,
) -> SpeakerContextModel:  # fmt: skip
    """Full-batch Adam, then temperature scaling, since the loss leaves the scores overconfident."""
    indices = np.concatenate([episode.indices for episode in episodes])
    episode_indices = np.repeat(np.arange(len(episodes)), [len(episode.indices) for episode in episodes])
    labels, class_mask = data.labels[indices], data.class_mask[indices]
    weights = _compute_loss_weights(
        np.array([episode.mix for episode in episodes])[episode_indices], is_neutral[labels] > 0
    )
    random, statistic_count = np.random.default_rng(data.seed), statistics.shape[1]
    # The experts start as contrast, both and mean, in order of falling contrast variance (the first statistic).
    initial = {
        "hidden_weights": random.normal(0, 0.3, (statistic_count, _HIDDEN_WIDTH)),
        "hidden_bias": random.normal(0, 0.3, _HIDDEN_WIDTH),
        "gate_weights": np.zeros((_HIDDEN_WIDTH, 3)),
        "skip_weights": np.outer(np.eye(statistic_count)[0], [1, 0, -1]),
        "gate_bias": np.zeros(3),
        "expert_weights": np.array([[0.5, 1.5, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0], [2, 0.2, 1, 0, 0, 0]]),
    }
    parameters = {name: torch.tensor(array, dtype=torch.float32, requires_grad=True) for name, array in initial.items()}
    network = SpeakerContextModel(None, torch.tensor(statistics.mean(0)).float(), **parameters)
    term_tensor, statistic_tensor, weight_tensor = (
        torch.tensor(array).float() for array in (terms, statistics, weights)
    )
    # With the utterances last, every operation runs along a long contiguous axis.
    term_tensor = term_tensor.permute(1, 2, 0).contiguous()
    episode_tensor, label_tensor = torch.tensor(episode_indices), torch.tensor(labels)[None]
    masking, optimizer = torch.tensor(~class_mask.T).contiguous() * -1e4, torch.optim.Adam(parameters.values(), 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEP_COUNT)
    for _ in range(_STEP_COUNT):
        term_weights = network.compute_term_weights(statistic_tensor, torch).T.index_select(1, episode_tensor)
        logits = (term_tensor * term_weights).sum(1)
        losses = -(logits + masking).log_softmax(0).gather(0, label_tensor)[0]
        optimizer.zero_grad()
        penalty = sum(parameters[f"{name}_weights"].square().sum() for name in ("hidden", "gate", "skip"))
        (_WEIGHT_DECAY * penalty - weight_tensor @ torch.exp(-_LOSS_EXPONENT * losses)).backward()
        optimizer.step()
        schedule.step()
    arrays = {name: tensor.detach().numpy() for name, tensor in parameters.items()}
    trained = SpeakerContextModel(contrast_weights, network.statistics_mean.numpy(), **arrays)
    logit_scale = fit_temperature(logits.detach().numpy().T, labels, class_mask)
    return replace(trained, expert_weights=trained.expert_weights * np.float32(logit_scale))


def _compute_loss_weights(mixes: np.ndarray, is_neutral: np.ndarray) -> np.ndarray:
    weights = np.zeros(len(mixes))
    for mix, mix_weight in _MIX_WEIGHTS.items():
        parts = [(mixes == mix, 1.0)]
        if mix in (ClassMix.MOSTLY_NEUTRAL, ClassMix.NEUTRAL_AND_ONE_CLASS):
            parts = [
                ((mixes == mix) & is_neutral, _MIXED_NEUTRAL_SHARE),
                ((mixes == mix) & ~is_neutral, 1 - _MIXED_NEUTRAL_SHARE),
            ]
        for mask, share in parts:
            weights[mask] = mix_weight * share / max(mask.sum(), 1)
    return weights / weights.sum()
