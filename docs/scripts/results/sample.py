"""So many clips of each corpus, of the usual emotions.

python -m docs.scripts.results.sample MAX_COUNT [CORPUS=MAX_COUNT...] < MANIFEST

A smaller sample is part of a larger one.
"""

import sys
from collections import Counter

from sertool.formats.emotions import USUAL_EMOTIONS
from sertool.formats.manifest import read_manifests, write_manifest
from sertool.formats.shards import digest


def sample_clips(clips, max_count, max_counts_by_corpus=None):
    """The indices of the sample, in order."""
    counts, indices = Counter(), []
    for index, clip in sorted(enumerate(clips), key=lambda item: digest(item[1].id)):
        limit = int((max_counts_by_corpus or {}).get(clip.corpus, max_count))
        if clip.training_label in USUAL_EMOTIONS and counts[clip.corpus] < limit:
            counts[clip.corpus] += 1
            indices.append(index)
    return sorted(indices)


if __name__ == "__main__":
    clips = sorted(read_manifests([]), key=lambda clip: clip.id)
    write_manifest(
        clips[index] for index in sample_clips(clips, sys.argv[1], dict(word.split("=") for word in sys.argv[2:]))
    )
