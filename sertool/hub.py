"""A pretrained model's files, from a directory, the Hugging Face cache or the hub, in that order."""

import json
from collections.abc import Sequence
from pathlib import Path

from sertool.errors import SertoolError
from sertool.progress import log, shows_bars

# A model works only with the weights that it was trained on, so a change upstream must not reach these.
REVISIONS = {
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}


def model_file(model: str, *names: str) -> Path:
    """The first of these files that the model has."""
    if Path(model).is_absolute():
        found = [path for name in names if (path := Path(model, name)).exists()]
    else:
        from huggingface_hub import try_to_load_from_cache

        try:
            cached = (try_to_load_from_cache(model, name, revision=REVISIONS.get(model)) for name in names)
            found = [Path(path) for path in cached if isinstance(path, str)] or _download(model, names)
        except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
            cause = " ".join(str(error).split())
            raise SertoolError(f"{model}: {names[0]} is not cached and could not be downloaded: {cause}") from None
    if not found:
        raise SertoolError(f"{model}: has no {' or '.join(names)}")
    return found[0]


def _download(model: str, names: Sequence[str]) -> list[Path]:
    from functools import partial

    from huggingface_hub import constants, errors, hf_hub_download
    from tqdm import tqdm

    # Not the environment variable, which the library reads only on import. This covers hf_xet too.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    # The HTTP client overflows on a timeout over 24 days, which HF_HUB_ETAG_TIMEOUT may give to mean none.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    log.info("downloading %s of %s, once", names[0], model)
    progress = partial(tqdm, disable=not shows_bars(), leave=False)
    for name in names:
        try:
            return [Path(hf_hub_download(model, name, revision=REVISIONS.get(model), tqdm_class=progress))]  # type: ignore[call-overload]
        except errors.RemoteEntryNotFoundError:
            continue
    return []


def weight_files(model: str, forms: Sequence[str]) -> list[Path]:
    """The weights in the first of these forms that the model has: one file, or the shards that an index lists."""
    path = model_file(model, *(form + ending for form in forms for ending in ("", ".index.json")))
    if path.suffix != ".json":
        return [path]
    try:
        shards = sorted(set(json.loads(path.read_bytes())["weight_map"].values()))
    except ValueError, KeyError:
        raise SertoolError(f"{model}: {path.name} does not list its shards") from None
    return [model_file(model, name) for name in shards]
