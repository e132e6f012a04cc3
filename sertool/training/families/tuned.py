"""`--backbone whisper`: LoRA fine-tuning of the encoder, on randomly augmented crops of the audio."""

from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from sertool.audio.simulate import apply_random_augmentations
from sertool.audio.stream import SAMPLE_RATE
from sertool.device import choose_device, choose_dtype, use_deterministic_algorithms
from sertool.features.catalogue import FeatureSettings, parse_feature_settings
from sertool.features.encoder import Encoder, load_encoder
from sertool.features.level import fit_rms_normalizer
from sertool.features.lora import Arrays, add_lora_layers, extract_lora_weights
from sertool.features.pooling import compute_fingerprint
from sertool.features.whisper import Whisper
from sertool.formats.store import Store
from sertool.inference.recogniser import Recogniser
from sertool.inference.whole_clips import embed_waveforms
from sertool.methods.recipe import make_recipe
from sertool.models.emotion_model import EmotionModel
from sertool.neural import ranks
from sertool.neural.batches import Examples
from sertool.neural.loop import Training
from sertool.neural.network import Start
from sertool.ridge import PENALTY, LinearModel
from sertool.scoring.splits import calibration_folds, validation_speakers
from sertool.training.data import FitResult, TrainingData
from sertool.training.families import ridge

_CROP_SAMPLES = 2 * SAMPLE_RATE
_INITIAL_CLIPS, _FINAL_CLIPS = 50, 200  # of each class of each corpus, for the two heads
_LOGIT_SCALE = 5  # turns a ridge's scores into logits for training
_CPU_GROUP_SIZE = 6  # crops of similar length that are padded together


class _PaddedBatchEncoder(nn.Module):
    """Takes the loop's batches, whose rows end in zeros."""

    def __init__(self, encoder: Whisper) -> None:
        super().__init__()
        self.whisper = encoder

    def forward(self, rows: Tensor) -> Tensor:
        lengths = ((rows != 0).cumsum(1).argmax(1) + 1).clamp(min=SAMPLE_RATE // 20)
        order, embeddings = lengths.argsort(descending=True, stable=True), []
        for indices in order.split(_CPU_GROUP_SIZE if rows.is_cpu else len(rows)):
            sums, weights = self.whisper.pool_frames(rows[indices, : lengths[indices[0]]], lengths[indices])
            embeddings.append(sums / weights)
        return torch.cat(embeddings)[order.argsort()]


def crop_clip(stored: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
    """A random augmented crop of up to 2 s, or for validation the unchanged centre crop."""
    samples = stored[:].ravel()
    max_offset = max(len(samples) - _CROP_SAMPLES, 0)
    samples = samples[random.integers(max_offset + 1) if random else max_offset // 2 :][:_CROP_SAMPLES]
    samples = apply_random_augmentations(samples, random, _CROP_SAMPLES) if random else samples
    return np.pad(fit_rms_normalizer(samples)(samples), (0, _CROP_SAMPLES - len(samples))).astype(np.float32)


def fit(data: TrainingData) -> FitResult:
    settings = data.recipe.settings
    feature_settings = parse_feature_settings("whisper", [data.recipe.init] if data.recipe.init else [], (), None)
    pretrained = load_encoder(feature_settings, data.device, settings.precision)
    lora_weights, curve = _train_lora(data, feature_settings, _fit_initial_head(data, pretrained))
    features = pretrained.settings | {"tuning": compute_fingerprint(map(torch.tensor, lora_weights.values()))}
    return replace(_fit_final_head(data, pretrained), curve=curve, features=features, lora_weights=lora_weights)


def _train_lora(
    data: TrainingData, feature_settings: FeatureSettings, head: LinearModel
) -> tuple[Arrays, dict[str, list[float]]]:
    """The LoRA weights, and the training curve. The head overfits the sources' few speakers, so it is dropped."""
    settings, groups = data.recipe.settings, data.groups
    examples = Examples(data.features, data.labels, groups.corpora, groups.speakers, data.class_mask)
    train_indices, validation_indices = groups.split(
        validation_speakers(groups, data.labels, settings.validation, data.seed)
    )
    with (
        ranks.joined(choose_device(data.device)) as device,
        use_deterministic_algorithms(device),
        torch.random.fork_rng(devices=[]),
    ):
        torch.default_generator.manual_seed(data.seed)
        encoder = Whisper(feature_settings["model"], feature_settings["layers"])
        add_lora_layers(encoder, settings.rank, choose_dtype(device, settings.precision))
        arguments = examples.take(train_indices), data.class_count, data.seed, device
        training = Training("whisper", settings, *arguments, start=Start(_PaddedBatchEncoder(encoder), head, crop_clip))
        training.run(examples.take(validation_indices) if len(validation_indices) else None, data.checkpoints)
    # Interpolating with the pretrained weights generalizes better than either end point.
    lora_weights = extract_lora_weights(encoder, settings.keep)
    return lora_weights, {name: values for name, values in training.state.curve.items() if values}


def _fit_initial_head(data: TrainingData, pretrained: Encoder) -> LinearModel:
    """Enough for training to start from, and quick, since a resumed run needs it again. It gives logits."""
    rows = _sample_balanced(data, _INITIAL_CLIPS)
    vectors = embed_waveforms(data.features[rows], pretrained, len(rows))
    head = ridge.fit(_build_ridge_data(data, rows, vectors, PENALTY)).classifier
    assert isinstance(head, LinearModel)
    return head.rescale(_LOGIT_SCALE, 0)


def _fit_final_head(data: TrainingData, pretrained: Encoder) -> FitResult:
    """On the pretrained encoder: the fine-tuned one has seen every source, so it cannot calibrate a new corpus."""
    rows = _sample_balanced(data, _FINAL_CLIPS)
    vectors = _embed_with_augmented_copies(data.features[rows], pretrained, data.seed)
    rows = np.tile(rows, 2)
    plain = _build_ridge_data(data, rows, vectors, 2 * PENALTY)  # as each clip is there twice
    folds = calibration_folds(plain.groups, plain.labels)
    fitted = ridge.fit(replace(plain, folds=folds))
    return (
        replace(fitted, held_out_rows=rows[np.concatenate([validation_indices for _, validation_indices in folds])])
        if folds
        else fitted
    )


def _build_ridge_data(data: TrainingData, rows: np.ndarray, vectors: np.ndarray, penalty: float) -> TrainingData:
    """The data for fitting the default model to the vectors of these rows."""
    recipe, labels, groups = make_recipe("erm", {"ridge": penalty}), data.labels[rows], data.groups.take(rows)
    return replace(data, recipe=recipe, features=vectors, labels=labels, groups=groups, folds=[])


def embed_rated_clips(model: EmotionModel, source: Store, seed: int, device: str) -> Store:
    """The rated clips through the tuned encoder, each also in simulated conditions, so that ratings hold on a call."""
    rated = source.where(lambda clip: bool(clip.ratings))
    copies = [replace(clip, id=f"{clip.id}~", parent=clip.parent or clip.id) for clip in rated.clips]
    vectors = _embed_with_augmented_copies(rated.features, Recogniser(model, device=device).encoder, seed)
    return Store(model.feature_settings, rated.clips + copies, rated.hashes * 2, vectors)


def _embed_with_augmented_copies(clips: np.ndarray, encoder: Encoder, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    copies = (apply_random_augmentations(clip[:].ravel(), random).astype(np.float32) for clip in clips)
    return embed_waveforms(chain(clips, copies), encoder, 2 * len(clips))


def _sample_balanced(data: TrainingData, max_count: int) -> np.ndarray:
    order = np.random.default_rng(data.seed).permutation(len(data.labels))
    cells = (data.groups.corpora * data.class_count + data.labels)[order]
    return np.sort(np.concatenate([order[cells == cell][:max_count] for cell in np.unique(cells)]))
