"""Training under torchrun. In a single process, every function here does nothing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import distributed

from sertool.device import get_local_rank


def rank() -> int:
    return distributed.get_rank() if rank_count() > 1 else 0


def rank_count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


@contextmanager
def joined(device: torch.device) -> Iterator[torch.device]:
    """Join the other ranks, if torchrun started us, and yield `device`, which `choose_device` returned."""
    if get_local_rank() is None or rank_count() > 1:
        yield device
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


@torch.no_grad()
def average(tensors: Iterable[torch.Tensor]) -> None:
    """In place, in one message. DistributedDataParallel would not do: MLDG runs two passes, one at other weights."""
    if rank_count() > 1 and (floats := [tensor for tensor in tensors if tensor.is_floating_point()]):
        flat = torch.cat([tensor.flatten() for tensor in floats])
        distributed.all_reduce(flat)
        for tensor, mean in zip(floats, flat.div_(rank_count()).split([t.numel() for t in floats]), strict=True):
            tensor.copy_(mean.view(tensor.shape))


def from_first(value: Any) -> Any:
    """Rank 0's value, on every rank."""
    box = [value]
    if rank_count() > 1:
        distributed.broadcast_object_list(box)
    return box[0]
