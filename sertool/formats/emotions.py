"""The one place where emotion names are spelled."""

from unicodedata import normalize

_SYNONYMS = {
    "anger": ("angry", "ang", "mad"),
    "disgust": ("disgusted", "dis"),
    "fear": ("fearful", "afraid", "scared", "fea"),
    "happiness": ("happy", "joy", "joyful", "hap"),
    "sadness": ("sad",),
    "neutral": ("neu", "neutrality"),
    "surprise": ("surprised", "sur", "pleasant surprise", "pleasant surprised", "ps"),
    "calm": (),
    "boredom": ("bored",),
    "contempt": (),
    "excitement": ("excited", "exc"),
    "frustration": ("frustrated", "fru"),
    "anxiety": ("anxious",),
    "worry": ("worried",),
}
_CANONICAL = {word: emotion for emotion, words in _SYNONYMS.items() for word in (emotion, *words)}

EMOTIONS = tuple(_SYNONYMS)
THESIS_EMOTIONS = ("anger", "disgust", "fear", "happiness", "sadness")
USUAL_EMOTIONS = (*THESIS_EMOTIONS, "neutral", "surprise")
UTCL_EMOTIONS = ("anger", "happiness", "neutral", "sadness")


def canonical_emotion(label: str) -> str:
    """Map a usual synonym to its emotion. Any other label is a class of its own, in lower case."""
    word = " ".join(normalize("NFKC", label).lower().split())
    return _CANONICAL.get(word.replace("_", " ").rstrip("."), word)
