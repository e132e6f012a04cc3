"""One run of a sweep: train, score, and keep the scores so that it is never run twice."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from sertool.errors import SertoolError
from sertool.formats.atomic import write_text
from sertool.formats.checkpoint import checkpoint_path
from sertool.formats.jsonlines import Row
from sertool.formats.predictions import clip_fields
from sertool.formats.shards import digest
from sertool.formats.store import Store
from sertool.inference.embedding_map import build_embedding_map
from sertool.inference.evaluation import evaluate_store, match_features
from sertool.inference.recogniser import Recogniser
from sertool.methods.recipe import Recipe
from sertool.models.emotion_model import EmotionModel
from sertool.scoring.metrics import uar
from sertool.scoring.splits import numbered, source_folds
from sertool.training.adapting import adapt_with_labels
from sertool.training.classes import select_classes
from sertool.training.data import Unlabelled, build_sample_groups
from sertool.training.fitting import read_backbone, train_model


@cache
def _code_key() -> list[int]:
    """Two installs from git can differ and share a version number, so a kept run is tied to the code itself."""
    return [zlib.crc32(path.read_bytes()) for path in sorted(Path(__file__).parents[1].rglob("*.py"))]


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    source: Store
    classes: Sequence[str]  # empty where there are only ratings
    target_name: str | None
    target: Store  # what an adapting method may hear
    test: Store
    seed: int
    mapped: bool = False  # also keep a sample of embeddings
    shots: Sequence[int] = ()  # adapt to so many of the target's labelled clips a class, and score each time

    def key(self, device: str) -> str:
        """Changes with whatever the result depends on, and with nothing else."""
        recipe, backbone = self.recipe, read_backbone(self.recipe, self.source)
        choices: list = [recipe.name, asdict(recipe.settings), recipe.changed, recipe.backbone, recipe.normalize]
        choices += [recipe.preset, backbone.run.model if backbone else recipe.init, self.seed, self.mapped]
        choices += [list(self.classes), list(self.shots), recipe.context]
        if recipe.family in ("neural", "tuned"):  # the others compute on the CPU, in one precision
            from sertool.device import choose_device, choose_dtype

            choices += [(place := choose_device(device)).type, str(choose_dtype(place, recipe.settings.precision))]
        stores = [self.source, self.test, *([self.target] if recipe.method.reads_target or self.shots else [])]
        return digest([_code_key(), choices, self.target_name, [store.fingerprint() for store in stores]])


def run_trial(trial: Trial, folder: Path, device: str) -> Path:
    """The file with the trial's results. Each has a `run`, and by clip id what it adds to the row of each clip."""
    path = folder / f"{trial.key(device)}.json"
    if path.exists():
        return path
    heard = Unlabelled.from_store(trial.target) if trial.recipe.method.reads_target else None
    model = train_model(
        trial.recipe, trial.source, trial.classes, trial.target_name, heard, trial.seed, device, checkpoint_path(path)
    )
    results = (
        _few_shot_results(trial, model, device) if trial.shots else [_result(trial, Recogniser(model, device=device))]
    )
    write_text([json.dumps(results)], path)
    checkpoint_path(path).unlink(missing_ok=True)
    return path


def _result(trial: Trial, recogniser: Recogniser, **marks: object) -> Row:
    if not (rows := evaluate_store(recogniser, trial.test, use_context=trial.recipe.context)):
        raise SertoolError(f"{trial.target_name}: nothing to score, as the model has heard all its speakers or audio")
    if trial.mapped:
        rows[0] |= build_embedding_map(recogniser, trial.source.joined(trial.test))
    known = {clip.id: {"run", *clip_fields(clip)} for clip in trial.test.clips}
    added = {row["id"]: {name: row[name] for name in row if name not in known[row["id"]]} for row in rows}
    return {"run": rows[0]["run"] | marks, "rows": added}


def _few_shot_results(trial: Trial, model: EmotionModel, device: str) -> list[Row]:
    """Each number of shots adds to the clips of the one before. With none, too, only the target's classes compete."""
    pool = match_features(Recogniser(model, device=device), trial.target)
    order = np.random.default_rng(trial.seed).permutation(len(pool.clips))
    classes = sorted({clip.emotion for clip in pool.clips + trial.test.clips}.intersection(model.classes), key=str)
    by_class = [[row for row in order if pool.clips[row].emotion == name] for name in classes]
    results = []
    for shots in trial.shots:
        adapted = (
            adapt_with_labels(model, pool.take(sorted(row for rows in by_class for row in rows[:shots])))[0]
            if shots
            else model
        )
        results.append(_result(trial, Recogniser(adapted, list(map(str, classes)), device=device), shots=shots))
    return results


def read_results(path: Path) -> list[Row]:
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise SertoolError(f"{path}: a kept run is damaged; delete this file and run again") from None


def choose_recipe(candidates: list[Recipe], source: Store, classes: Sequence[str], folder: Path, device: str) -> int:
    """The candidate that does best on source corpora held out in turn. It is given no target to look at."""
    if len(candidates) == 1:
        return 0
    source = select_classes(source, classes)
    labels = numbered([str(clip.training_label) for clip in source.clips])
    if not (folds := source_folds(build_sample_groups(source, source.corpora), labels)):
        raise SertoolError("--grid: the sources are too small to hold any of them out")
    splits = [(source.take(rest), source.take(judged)) for rest, judged in folds]
    trials = [Trial(candidates[0], rest, classes, test.corpora[0], test, test, seed=0) for rest, test in splits]
    return best_recipe(candidates, trials, folder, device)


def best_recipe(candidates: list[Recipe], trials: list[Trial], folder: Path, device: str) -> int:
    """The candidate with the best mean UAR over these trials."""
    totals = np.zeros(len(candidates))
    for trial in trials:
        truth = {clip.id: str(clip.emotion) for clip in trial.test.clips if clip.emotion in trial.classes}
        for index, recipe in enumerate(candidates):
            rows = read_results(run_trial(replace(trial, recipe=recipe), folder, device))[-1]["rows"]
            scored = [name for name in rows if name in truth]
            totals[index] += uar([truth[name] for name in scored], [rows[name]["prediction"] for name in scored])
    return int(totals.argmax())
