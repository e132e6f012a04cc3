"""`eval`: a model and stores to predictions."""

from collections.abc import Sequence

from sertool.errors import SertoolError
from sertool.formats.atomic import PathLike, as_paths
from sertool.formats.jsonlines import Row
from sertool.formats.store import read_stores
from sertool.inference.embedding_map import build_embedding_map
from sertool.inference.evaluation import evaluate_store
from sertool.inference.recogniser import Recogniser
from sertool.models.loading import load_model
from sertool.progress import log


def evaluate(
    model_path: PathLike,
    stores: PathLike | Sequence[PathLike],
    *,
    classes: Sequence[str] = (),
    include_seen: bool = False,
    embeddings: bool = False,
    device: str = "auto",
) -> list[Row]:
    """A prediction row for each original clip whose speaker and audio the model never trained on."""
    model, store, first = load_model(model_path), read_stores(stores), as_paths(stores)[0]
    if all(clip.parent for clip in store.clips):
        raise SertoolError(f"{first}: holds only augmented copies, which are never scored")
    recogniser = Recogniser(model, classes, device=device)
    if not (rows := evaluate_store(recogniser, store, include_seen, embeddings, first)):
        advice = "train with --target, or pass --include-seen"
        raise SertoolError(f"{first}: {model_path} was trained on every clip's speaker or audio; {advice}")
    left_out = rows[0]["run"]["left_out"]
    log.info("scoring %d clips; left out %d whose speaker or audio the model trained on", len(rows), left_out)
    rows[0] |= build_embedding_map(recogniser, store) if embeddings else {}
    return rows
