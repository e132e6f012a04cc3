"""Assigns speakers to a recording's segments, one block of speech at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sertool.audio.segmentation import AudioSegment
from sertool.diarization.clustering import MERGE_THRESHOLD, MIN_CLUSTER_SIZE, cluster_speakers, compare_clusters
from sertool.diarization.encoder import STEP_SAMPLES, SpeakerEncoder, load_speaker_encoder, normalize_rows
from sertool.diarization.resegmentation import decode_turns
from sertool.diarization.tdnn import EMBEDDING_SIZE
from sertool.errors import UsageError
from sertool.features.level import SAMPLE_RATE

BLOCK_SECONDS = 600  # of speech; 38 MB of samples
_MAX_CHANNEL_LAG_SECONDS = 90  # a segment can arrive this late: one decoded block, plus its own length
_CLUSTERING_STRIDE = 4  # steps between the windows that are clustered
_KNOWN_COUNT_MARGIN = 0.15  # raises the threshold while fewer than `num_speakers` have been found


class SpeakerDiarizer:
    """Holds no state between calls, so threads may share one. `encoder` defaults to the built-in one."""

    def __init__(self, num_speakers: int | None = None, encoder: SpeakerEncoder | None = None) -> None:
        if num_speakers is not None and num_speakers < 1:
            raise UsageError(f"num_speakers={num_speakers}: expected at least 1")
        self.num_speakers, self.encoder = num_speakers, encoder

    def assign_speakers(self, segments: Iterable[AudioSegment]) -> Iterator[AudioSegment]:
        """One recording's segments with `speaker` set, cut where it changes. Clustering reads BLOCK_SECONDS ahead."""
        tracker = _SpeakerTracker(self.num_speakers, self.encoder)
        block: list[AudioSegment] = []
        sample_count, first_starts = 0, dict[int | None, float]()
        for segment in segments:
            first_starts.setdefault(segment.channel, segment.start)
            # With nothing to cluster, reading ahead would only leave the emotion encoder idle.
            is_order_known = segment.start > max(first_starts.values()) + _MAX_CHANNEL_LAG_SECONDS
            is_final = is_order_known and tracker.has_one_speaker_per_channel(set(first_starts))
            if is_final or sample_count >= BLOCK_SECONDS * SAMPLE_RATE:
                yield from tracker.label_block(block)
                block, sample_count = [], 0
            block.append(segment)
            sample_count += len(segment.samples)
        yield from tracker.label_block(block, is_complete=not tracker.speakers)

    def assign_speakers_online(self, segments: Iterable[AudioSegment]) -> Iterator[AudioSegment]:
        """As `assign_speakers`, but each segment is emitted before the next is read."""
        tracker = _SpeakerTracker(self.num_speakers, self.encoder, is_online=True)
        for segment in segments:
            yield from tracker.label_block([segment])


@dataclass(eq=False)
class _Speaker:
    channel: int | None
    embedding_sum: np.ndarray
    window_count: int = 0


class _SpeakerTracker:
    """The speakers of one recording so far."""

    def __init__(self, num_speakers: int | None, encoder: SpeakerEncoder | None, is_online: bool = False) -> None:
        self.num_speakers, self.encoder, self.is_online = num_speakers, encoder, is_online
        self.speakers: list[_Speaker] = []
        self.channels: set[int | None] = set()
        self.names: dict[_Speaker, str] = {}

    def label_block(self, segments: list[AudioSegment], is_complete: bool = False) -> list[AudioSegment]:
        """`is_complete` says that `segments` is the whole recording."""
        self.channels.update(segment.channel for segment in segments)
        if self.has_one_speaker_per_channel(self.channels) or all(segment.is_whole_clip for segment in segments):
            turns = [(segment, self._get_channel_speaker(segment.channel)) for segment in segments]
        else:
            encoder = self.encoder or load_speaker_encoder()
            embeddings = [encoder.embed_windows(segment.samples) for segment in segments]
            self._update_speakers(segments, embeddings, is_complete)
            turns = [turn for pair in zip(segments, embeddings, strict=True) for turn in self._split_segment(*pair)]
        # Segments on separate channels arrive in the order of their ends.
        for _, speaker in sorted(turns, key=lambda turn: turn[0].start):
            self.names.setdefault(speaker, f"SPEAKER_{len(self.names):02}")
        return [segment._replace(speaker=self.names[speaker]) for segment, speaker in turns]

    def has_one_speaker_per_channel(self, channels: set[int | None]) -> bool:
        channel_count = len(channels - {None})
        if self.is_online and channel_count:  # a stream's first utterance precedes any on its other channel
            channel_count = max(channel_count, 2)
        return self.num_speakers == 1 or channel_count >= (self.num_speakers or 2)

    def _list_speakers(self, channel: int | None) -> list[_Speaker]:
        return [speaker for speaker in self.speakers if speaker.channel == channel]

    def _get_channel_speaker(self, channel: int | None) -> _Speaker:
        if not self._list_speakers(channel):
            self.speakers.append(_Speaker(channel, np.zeros(EMBEDDING_SIZE, np.float32)))
        return max(self._list_speakers(channel), key=lambda speaker: speaker.window_count)

    def _update_speakers(self, segments: list[AudioSegment], embeddings: list[np.ndarray], is_complete: bool) -> None:
        """Cluster the block's windows, and add each cluster to an earlier speaker or to a new one."""
        subsets = [rows[(len(rows) - 1) % _CLUSTERING_STRIDE // 2 :: _CLUSTERING_STRIDE] for rows in embeddings]
        windows = np.concatenate(subsets)
        channels = np.repeat([segment.channel or 0 for segment in segments], [len(rows) for rows in subsets])
        # A part of a recording may lack some of its speakers, so there `num_speakers` is only an upper bound.
        exact_count = self.num_speakers if is_complete else None
        is_undercounted = not self.is_online and len(self.speakers) < (self.num_speakers or 0)
        threshold = MERGE_THRESHOLD + _KNOWN_COUNT_MARGIN * is_undercounted
        labels = cluster_speakers(windows, exact_count, channels, threshold)
        clusters = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        for rows in sorted(clusters, key=len, reverse=True):
            channel = int(channels[rows[0]]) or None
            speaker = None if is_complete else self._match_speaker(windows[rows], channel, threshold)
            if speaker is None:
                self.speakers.append(speaker := _Speaker(channel, np.zeros(EMBEDDING_SIZE, np.float32)))
            speaker.embedding_sum += windows[rows].sum(0)
            speaker.window_count += len(rows)

    def _match_speaker(self, windows: np.ndarray, channel: int | None, threshold: float) -> _Speaker | None:
        """The earlier speaker to whom a cluster belongs, or None for a new one."""
        if not (candidates := self._list_speakers(channel)):
            return None
        sums = np.stack([windows.sum(0), *(speaker.embedding_sum for speaker in candidates)])
        sizes = np.array([len(windows), *(speaker.window_count for speaker in candidates)])
        similarities = compare_clusters(sums, sizes)[0, 1:]
        reserved_count = len(self.channels - {speaker.channel for speaker in self.speakers})
        is_full = len(self.speakers) + reserved_count >= (self.num_speakers or np.inf)
        is_new = similarities.max() < threshold and len(windows) >= MIN_CLUSTER_SIZE and not is_full
        return None if is_new else candidates[(normalize_rows(sums[1:]) @ sums[0]).argmax()]

    def _split_segment(self, segment: AudioSegment, embeddings: np.ndarray) -> list[tuple[AudioSegment, _Speaker]]:
        candidates = self._list_speakers(segment.channel)
        centroids = normalize_rows(np.stack([speaker.embedding_sum for speaker in candidates]))
        labels = decode_turns(embeddings @ centroids.T)
        pieces, remainder, offset = [], segment, 0
        for step in (np.flatnonzero(np.diff(labels)) + 1).tolist():
            cut_time = round(segment.start + step * STEP_SAMPLES / SAMPLE_RATE, 3)
            head, tail = np.split(remainder.samples, [step * STEP_SAMPLES - offset])
            pieces.append((remainder._replace(end=cut_time, samples=head), candidates[labels[step - 1]]))
            remainder, offset = remainder._replace(start=cut_time, samples=tail), step * STEP_SAMPLES
        return [*pieces, (remainder, candidates[labels[-1]])]
