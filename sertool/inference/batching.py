"""The queue between the decoders and the encoder, and the batches that are taken from it."""

import threading
from collections import deque
from concurrent.futures import CancelledError, Future
from typing import NamedTuple

import numpy as np

from sertool.audio.stream import SAMPLE_RATE


class EncodeRequest(NamedTuple):
    samples: np.ndarray
    embedding: Future[np.ndarray]


class DynamicBatcher:
    """Thread-safe. Both limits are in seconds of audio, and a single clip may exceed them."""

    def __init__(self, max_batch_seconds: float, max_queued_seconds: float) -> None:
        self.max_batch_seconds, self._max_queued_samples = max_batch_seconds, max_queued_seconds * SAMPLE_RATE
        self._queue: deque[EncodeRequest] = deque()
        self._queued_samples, self._is_closed, self._changed = 0, False, threading.Condition()

    def submit(self, samples: np.ndarray) -> Future[np.ndarray]:
        """Blocks while the queue is full."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or self._queued_samples < self._max_queued_samples)
            if self._is_closed:
                raise CancelledError
            self._queue.append(request := EncodeRequest(samples, Future()))
            self._queued_samples += len(samples)
            self._changed.notify_all()
        return request.embedding

    def take_batch(self) -> list[EncodeRequest]:
        """The oldest request, with those nearest to it in length. It never waits to fill a batch. Empty once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or self._queue)
            if self._is_closed:
                return []
            batch = [self._queue.popleft()]
            if self.max_batch_seconds:
                padded_length = length = len(batch[0].samples)
                for request in sorted(self._queue, key=lambda request: abs(len(request.samples) - length)):
                    padded_length = max(padded_length, len(request.samples))
                    if padded_length * (len(batch) + 1) > self.max_batch_seconds * SAMPLE_RATE:
                        break
                    batch.append(request)
                taken = {request.embedding for request in batch}
                self._queue = deque(request for request in self._queue if request.embedding not in taken)
            self._queued_samples -= sum(len(request.samples) for request in batch)
            self._changed.notify_all()
            return batch

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
