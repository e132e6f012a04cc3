"""What `train` and `pretrain` share: reading the stores, and writing the model that is fitted on them."""

import os
from collections.abc import Sequence
from pathlib import Path

from sertool.errors import unknown_name
from sertool.formats.checkpoint import checkpoint_path
from sertool.formats.outputs import check_output
from sertool.formats.store import Store, open_store, read_stores
from sertool.methods.neural_settings import LoopSettings
from sertool.methods.recipe import Recipe
from sertool.models.emotion_model import EmotionModel
from sertool.models.serialization import write_model
from sertool.progress import log


def read_sources(
    stores: Sequence[Path], output: Path, kind: str, init: str | None, target: str | None
) -> tuple[Store, Store]:
    """Every clip, and those outside the target."""
    check_output(output, kind, [*stores, *([init] if init else [])])
    store = read_stores(stores)
    if target and target not in store.corpora:  # a mistyped target would otherwise be trained on
        raise unknown_name("corpus", target, store.corpora)
    return store, store.where(lambda clip: clip.corpus != target)


def joining_order(recipe: Recipe, stores: Sequence[Path]) -> list[str]:
    """Under IDCL, sources join in the order of their stores on the command line."""
    if not (isinstance(recipe.settings, LoopSettings) and recipe.settings.idcl):
        return []
    return list(dict.fromkeys(corpus for path in stores for corpus in open_store(path).store.corpora))


def writes_output() -> bool:
    """Under torchrun every rank ends with the same model, and the first writes it."""
    return int(os.environ.get("WORLD_SIZE", 1)) < 2 or os.environ.get("RANK", "0") == "0"


def finish(model: EmotionModel, output: Path) -> Path:
    if writes_output():
        write_model(model, output)
        checkpoint_path(output).unlink(missing_ok=True)
        run, is_backbone = model.run, model.role == "backbone"
        outputs = f"{len(model.classes)} speakers" if is_backbone else ", ".join([*model.classes, *run.scales])
        corpora = ", ".join(run.sources) + " (synthetic audio)" * run.synthetic
        log.info("%s: %s on %d clips of %s: %s", output, run.method, len(model.audio_hashes), corpora, outputs)
        log_target_prior(model)
    return output


def log_target_prior(model: EmotionModel) -> None:
    if model.normalizer and (offsets := model.normalizer.target_offsets):
        shares = (
            f"{name} {share:.0%}" for name, share in zip(model.classes, offsets.class_priors.mean(0), strict=True)
        )
        log.info("estimated mix of %s: %s", model.run.target, ", ".join(shares))
