"""Embeddings to calibrated logits and ratings. `export` traces the same arithmetic on torch tensors."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from sertool.errors import SertoolError
from sertool.formats.manifest import Clip
from sertool.models.emotion_model import EmotionModel, NetworkWeights, SubspaceWeights
from sertool.progress import log
from sertool.ridge import LinearModel, compute_ood_score

BLOCK_SIZE = 256  # embeddings; the temporary copies of a long recording's would otherwise dominate its memory


class ClassifierOutput(NamedTuple):
    """Each has a row for each clip."""

    logits: np.ndarray
    ratings: np.ndarray
    embeddings: np.ndarray  # the classifier's last hidden representation


class EmotionClassifier:
    def __init__(self, model: EmotionModel, device: str = "auto", convert: Callable[[Any], Any] = np.asarray) -> None:
        """`convert` gives the weights the array type of the inputs."""

        def convert_linear(linear: LinearModel) -> LinearModel:
            return LinearModel(*(None if array is None else convert(array) for array in vars(linear).values()))

        self.model, self._resnet = model, None
        match model.classifier:
            case NetworkWeights(state):
                self._linear = convert_linear(LinearModel(state["mean"], state["gain"]))
                # An MLP's layers are applied here, so that it needs no torch.
                is_mlp = model.run.backbone == "mlp"
                names = ["trunk.0", "trunk.2"] * is_mlp + ["head"]
                self._layers = [(convert(state[f"{name}.weight"].T), convert(state[f"{name}.bias"])) for name in names]
                if not is_mlp:
                    from sertool.neural.inference import load_network

                    self._resnet = load_network(
                        str(model.run.backbone), model.method_settings["range_db"], state, device
                    )
            case LinearModel() as linear:
                self._linear = convert_linear(linear)
        self._logit_bias = convert(model.logit_bias)
        self._regressor = model.rating_regressor and convert_linear(model.rating_regressor)
        self._rating_limits = convert(np.reshape(list(model.run.scales.values()), (-1, 2)).T)
        self._source_indices = {name: index for index, name in enumerate(model.run.sources) if name != model.run.target}
        self._warn_once = cache(log.warning)

    @property
    def is_transductive(self) -> bool:
        """Whether a clip's scores depend on the other clips that are scored with it."""
        return self.model.normalizer is not None and self.model.normalizer.target_offsets is None

    def pool_spectrogram(self, spectrogram: np.ndarray) -> np.ndarray:
        """A ResNet's embedding, which `classify_embeddings` accepts in place of the much larger spectrogram."""
        return self._run_resnet(np.fromiter([spectrogram], object))[0]

    def compute_logits(self, inputs: Any, source_index: int | None = None) -> tuple[Any, Any]:
        """The logits and hidden embeddings of normalized inputs."""
        if isinstance(self.model.classifier, SubspaceWeights):
            from sertool.subspace.apply import class_scores, embed

            hidden = embed(self.model.classifier.arrays, inputs, source_index)
            scores = class_scores(self.model.classifier.arrays, hidden)
        elif isinstance(self.model.classifier, NetworkWeights):
            if self._resnet:
                hidden = inputs if inputs.ndim == 2 else self._run_resnet(inputs)  # see `pool_spectrogram`
            else:
                hidden = self._linear.standardize(inputs)
            for weights, bias in self._layers[:-1]:
                hidden = (hidden @ weights + bias).clip(0)
            scores = hidden @ self._layers[-1][0] + self._layers[-1][1]
        else:
            hidden = scores = self._linear(inputs)
        if self.model.use_ood_scaling:
            scores = scores / compute_ood_score(self._linear.standardize(inputs))
        return scores * self.model.logit_scale + self._logit_bias, hidden

    def compute_ratings(self, features: Any) -> Any:
        """From the features before any normalization."""
        return self._regressor(features).clip(*self._rating_limits) if self._regressor else np.empty((len(features), 0))

    def classify_embeddings(self, clips: Sequence[Clip], features: np.ndarray) -> ClassifierOutput:
        indices_by_corpus = defaultdict(list)
        for index, clip in enumerate(clips):
            indices_by_corpus[clip.corpus].append(index)
        results = []
        for corpus, indices in indices_by_corpus.items():
            inputs = self.normalize_features(corpus, [clips[index].speaker_id for index in indices], features[indices])
            results.append(self.compute_logits(inputs, self._source_indices.get(corpus)))
        order = np.argsort(np.concatenate(list(indices_by_corpus.values())))
        logits, embeddings = (np.concatenate(parts)[order] for parts in zip(*results, strict=True))
        if not np.isfinite(logits).all():
            raise SertoolError("damaged model: its logits are not finite; train it again")
        return ClassifierOutput(logits, self.compute_ratings(features), embeddings)

    def apply_context(
        self, clip: Clip, logits: np.ndarray, features: Iterable[np.ndarray], durations: np.ndarray | None = None
    ) -> np.ndarray:
        """The logits of one speaker's utterances in `clip`, each given the others."""
        if not self.model.context:
            return logits
        blocks = (
            self._linear.standardize(self.normalize_features(clip.corpus, [clip.speaker_id] * len(block), block))
            for block in map(np.stack, batched(features, BLOCK_SIZE, strict=False))
        )
        return self.model.context.refine_logits(logits, blocks, self.model.classes, durations)

    def normalize_features(self, corpus: str, speaker_ids: list[str], features: np.ndarray) -> np.ndarray:
        if not (normalizer := self.model.normalizer):
            return features
        is_source = corpus in self._source_indices
        if len(normalizer.speakers) > 1 and not is_source and normalizer.find_speaker_indices(speaker_ids).min() < 0:
            self._warn_once(
                "some clips name no speaker that the model was adapted to, so only the corpus's offset is "
                "removed from them; give their corpus and speaker in a manifest"
            )
        return normalizer(features, speaker_ids, refit=is_source)

    def _run_resnet(self, spectrograms: np.ndarray) -> np.ndarray:
        from sertool.neural.inference import logits_and_embeddings

        assert self._resnet
        return logits_and_embeddings(self._resnet, spectrograms)[1]
