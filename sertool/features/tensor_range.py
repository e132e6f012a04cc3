"""Downloading a part of a checkpoint from the hub, with an HTTP range request."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sertool.errors import SertoolError
from sertool.formats.checkpoint import write_tensors
from sertool.hub import REVISIONS
from sertool.progress import bar, log


class TensorRange(NamedTuple):
    """Adjacent float32 tensors of a model.safetensors at its pinned revision."""

    first_name: str
    start: int  # byte offsets in the file
    stop: int
    sha256: str


def fetch_tensor_range(model: str, tensor_range: TensorRange) -> Path | None:
    """A safetensors file of only these tensors. None if the whole file is cached, or the hub serves no range."""
    import huggingface_hub as hub
    from huggingface_hub import constants, utils

    filename, revision = "model.safetensors", REVISIONS[model]
    path = Path(constants.HF_ASSETS_CACHE, "sertool", f"{tensor_range.sha256}.safetensors")
    if isinstance(hub.try_to_load_from_cache(model, filename, revision=revision), str):
        return None
    if path.exists():
        return path
    constants.HF_HUB_DISABLE_TELEMETRY = True
    size = tensor_range.stop - tensor_range.start
    try:
        header = hub.parse_safetensors_file_metadata(model, filename, revision=revision).tensors
        url = hub.hf_hub_url(model, filename, revision=revision)
        headers = utils.build_hf_headers() | {"Range": f"bytes={tensor_range.start}-{tensor_range.stop - 1}"}
        with hub.get_session().stream("GET", url, headers=headers, timeout=60) as response:
            if response.status_code != 206:
                return None
            log.info("downloading %.0f MB of %s, once", size / 1e6, model)
            data = b"".join(bar(response.iter_bytes(1 << 20), "download", total=size >> 20, unit="MiB"))
    except Exception:  # the download of the whole file retries, and reports the cause
        return None
    if hashlib.sha256(data).hexdigest() != tensor_range.sha256:
        raise SertoolError(f"{model}: the downloaded weights do not match their pinned SHA-256 hash")
    origin, tensors = header[tensor_range.first_name].data_offsets[0], {}
    for name, tensor in header.items():
        if 0 <= (offset := tensor.data_offsets[0] - origin) < size:
            tensors[name] = np.frombuffer(data, "<f4", tensor.parameter_count, offset).reshape(tensor.shape)
    write_tensors(tensors, {}, path)
    return path
