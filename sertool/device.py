"""Where torch computes, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from sertool.errors import SertoolError, unknown_name
from sertool.progress import log

PRECISIONS = ("auto", "float32", "bfloat16")


def choose_device(name: str = "auto") -> torch.device:
    """Under torchrun, every CUDA device name means the GPU of this process's LOCAL_RANK."""
    kind, _, number = name.partition(":")
    if name not in ("auto", "cpu", "cuda") and not (kind == "cuda" and number.isdecimal()):
        raise unknown_name("device", name, ("auto", "cpu", "cuda", "cuda:N"))
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    local_rank, gpu_count = get_local_rank(), torch.cuda.device_count()
    index = int(number or 0) if local_rank is None else local_rank
    if local_rank and 0 < gpu_count <= local_rank:
        raise SertoolError(f"LOCAL_RANK {local_rank}: there are only {gpu_count} GPUs; lower --nproc-per-node")
    if index >= gpu_count:
        raise SertoolError(f"--device {name}: torch finds no such device; use --device auto or cpu")
    if _has_kernels(index):
        return torch.device("cuda", index) if number or local_rank is not None else torch.device("cuda")
    if name != "auto":
        raise SertoolError(f"--device {name}: this torch has no kernels for that card; use --device cpu")
    log.warning("this torch has no kernels for the %s; using the CPU", torch.cuda.get_device_name(index))
    return torch.device("cpu")


def get_local_rank() -> int | None:
    """None unless torchrun started several processes."""
    is_distributed = int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ
    return int(os.environ.get("LOCAL_RANK", 0)) if is_distributed else None


def _has_kernels(index: int) -> bool:
    """Machine code (sm_86) runs on later cards of its generation, and PTX (compute_90) on every later card."""
    card = torch.cuda.get_device_capability(index)
    for kind, _, number in (build.rstrip("af").partition("_") for build in torch.cuda.get_arch_list()):
        if not number or ((built := divmod(int(number), 10)) <= card and (kind == "compute" or built[0] == card[0])):
            return True  # AMD's builds have no such number, and are left to torch
    return False


def choose_dtype(device: torch.device, precision: str = "auto") -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively. Emulated, it is slower than float32."""
    if precision not in PRECISIONS:
        raise unknown_name("precision", precision, PRECISIONS)
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        # torch.cuda.is_bf16_supported applies this rule to the current device, which may be another GPU.
        return (
            torch.bfloat16 if torch.version.hip or torch.cuda.get_device_capability(device)[0] >= 8 else torch.float32
        )
    try:
        native = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    except AttributeError, RuntimeError:  # both calls are private to torch
        native = False
    return torch.bfloat16 if native else torch.float32


@contextmanager
def use_deterministic_algorithms(device: torch.device) -> Iterator[None]:
    """A resumed run equals an unbroken one only if CUDA keeps to the kernels that add in a fixed order."""
    if changed := device.type == "cuda" and not torch.are_deterministic_algorithms_enabled():
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        if changed:
            torch.use_deterministic_algorithms(False)
