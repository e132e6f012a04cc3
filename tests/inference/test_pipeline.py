import threading
import time
from itertools import count

import numpy as np
import pytest
import torch

from sertool.audio.files import AudioError
from sertool.audio.segmentation import AudioSegment
from sertool.audio.stream import SAMPLE_RATE
from sertool.cores import core_count
from sertool.features.encoder import FunctionEncoder
from sertool.formats.manifest import Clip
from sertool.inference.batching import DynamicBatcher
from sertool.inference.pipeline import AudioInput, EmbeddingPipeline


def build_input(values, seconds=1):
    segments = (
        AudioSegment(index, index + 1, None, np.full(seconds * SAMPLE_RATE, value, "f"))
        for index, value in enumerate(values)
    )
    return AudioInput(Clip("id", "path"), segments)


def embed_values(encoder, inputs):
    results = EmbeddingPipeline(encoder).embed_all(inputs)
    return [result.error.cause if result.error else [one.embedding[0] for one in result.segments] for result in results]


def get_first_sample(samples):
    return samples[:1].copy()


@pytest.mark.parametrize("max_batch_seconds", [0, 5])
def test_segments_are_regrouped_in_order_and_a_bad_recording_fails_alone(max_batch_seconds):
    def fail_midway():
        yield from range(9)
        raise AudioError("path", "damaged")

    expected = [list(range(length)) for length in np.random.default_rng(0).integers(0, 60, 50)]
    inputs = map(build_input, [fail_midway(), [1, np.nan], *expected])
    damaged, not_finite, *actual = embed_values(FunctionEncoder({}, get_first_sample, "", max_batch_seconds), inputs)
    assert actual == expected and damaged == "damaged" and not_finite.startswith("not finite")


def test_a_batch_holds_the_oldest_clip_and_those_nearest_in_length():
    batcher = DynamicBatcher(max_batch_seconds=9, max_queued_seconds=100)
    for seconds in (2, 20, 1, 3, 8):
        batcher.submit(np.zeros(seconds * SAMPLE_RATE))
    batches = [[len(request.samples) // SAMPLE_RATE for request in batcher.take_batch()] for _ in range(3)]
    assert batches == [[2, 1, 3], [20], [8]]


def test_batches_are_halved_until_they_fit_in_memory():
    class SmallGpuEncoder(FunctionEncoder):
        def encode_batch(self, clips):
            sizes.append(len(clips))
            time.sleep(0.02)  # so that the queue fills
            if len(clips) > 4:
                raise torch.OutOfMemoryError
            return super().encode_batch(clips)

    sizes = []
    assert embed_values(SmallGpuEncoder({}, get_first_sample, "", 16), [build_input(range(99))]) == [list(range(99))]
    assert max(sizes) > 4 >= max(sizes[-10:])


def test_decoding_stays_a_bounded_distance_ahead_of_the_encoder():
    decoded, encoded, leads = count(), count(), []

    def encode_slowly(samples):
        time.sleep(0.002)
        leads.append(latest[-1] - next(encoded))
        return samples[:1]

    latest = [0]
    values = (latest.append(next(decoded)) or 0 for _ in range(50 * core_count()))
    embed_values(FunctionEncoder({}, encode_slowly), [build_input(values, seconds=10)])
    assert max(leads) <= 4 * core_count() + 1


@pytest.mark.parametrize("stage", ["inputs", "decoder", "encoder"])
def test_an_unexpected_error_reaches_the_caller(stage):
    def raise_error(_):
        raise ZeroDivisionError

    inputs = {"inputs": map(raise_error, [0]), "decoder": [build_input(map(raise_error, [0]))]}
    with pytest.raises(ZeroDivisionError):
        embed_values(FunctionEncoder({}, raise_error), inputs.get(stage, [build_input([0])]))


def test_closing_the_results_stops_every_thread():
    threads = set(threading.enumerate())
    inputs = (build_input(range(1000 if index else 1)) for index in count())
    results = EmbeddingPipeline(FunctionEncoder({}, get_first_sample)).embed_all(inputs)
    next(results)
    results.close()
    for thread in set(threading.enumerate()) - threads:
        thread.join(10)
        assert not thread.is_alive()


@pytest.mark.parametrize("cores", [1, 3])
def test_one_recording_uses_every_core_and_no_more(monkeypatch, cores):
    monkeypatch.setattr("sertool.inference.pipeline.core_count", lambda: cores)
    active, peaks, all_busy = set(), [], threading.Barrier(cores, timeout=30)

    def occupy_core(value, wait=lambda: time.sleep(0.001)):
        active.add(threading.get_ident())
        peaks.append(len(active))
        wait()
        active.remove(threading.get_ident())
        return value

    encoder = FunctionEncoder({}, lambda samples: occupy_core(samples[:1], all_busy.wait))
    assert embed_values(encoder, [build_input(map(occupy_core, range(30)))]) == [list(range(30))]
    assert max(peaks) == cores
