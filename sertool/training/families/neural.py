"""erm, mldg, selfreg, rsc and pretraining, between a job and the training loop."""

import numpy as np

from sertool.device import choose_device, use_deterministic_algorithms
from sertool.methods.neural_settings import LoopSettings
from sertool.models.emotion_model import NetworkWeights, convert_linear_network
from sertool.neural import ranks
from sertool.neural.batches import Examples
from sertool.neural.inference import logits_and_embeddings
from sertool.neural.loop import Training
from sertool.neural.state import to_arrays
from sertool.scoring.splits import validation_clips, validation_speakers
from sertool.training.data import FitResult, TrainingData


def fit(data: TrainingData) -> FitResult:
    recipe, groups = data.recipe, data.groups
    class_mask = None if recipe.method.learns_speakers or data.class_mask.all() else data.class_mask
    examples = Examples(data.features, data.labels, groups.corpora, groups.speakers, class_mask)
    if recipe.method.learns_speakers:
        held = validation_clips(groups, recipe.settings.validation, data.seed)
    else:
        held = validation_speakers(groups, data.labels, recipe.settings.validation, data.seed)
    training_rows, validation_rows = groups.split(held)
    validation = examples.take(validation_rows) if len(validation_rows) else None

    with ranks.joined(choose_device(data.device)) as device, use_deterministic_algorithms(device):

        def prepare(rows: np.ndarray, settings: LoopSettings) -> Training:
            arguments = (
                examples.take(rows),
                data.class_count,
                data.seed,
                device,
                recipe.init == "imagenet",
                data.trunk,
            )
            return Training(str(recipe.backbone), settings, *arguments)

        training = prepare(training_rows, recipe.settings)
        network = training.run(validation, data.checkpoints)
        weights, curve = to_arrays(network.state_dict()), {name: y for name, y in training.state.curve.items() if y}
        classifier = convert_linear_network(weights) if recipe.backbone == "linear" else NetworkWeights(weights)
        if data.features.ndim == 2:  # cheap enough to train again without each source in turn
            refits = (
                (prepare(train_indices, recipe.settings.for_folds()).run(), data.features[validation_indices])
                for train_indices, validation_indices in data.folds
            )
            held_out = [logits_and_embeddings(*refit)[0] for refit in refits]
            return FitResult(classifier, curve, held_out, ood_scores=data.compute_held_out_ood_scores(weights["gain"]))
        if validation and not recipe.method.learns_speakers:
            return FitResult(classifier, curve, [logits_and_embeddings(network, validation.inputs)[0]], validation_rows)
        return FitResult(classifier, curve, [])
