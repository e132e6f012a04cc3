"""Several raters' answers for a clip to one label and mean ratings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from sertool.corpora.own.columns import Entry
from sertool.errors import SertoolError
from sertool.formats.field_values import clean_emotion, clean_speaker, clean_word, speaker_key
from sertool.formats.manifest import Clip
from sertool.phrases import counted
from sertool.progress import log

NO_EMOTION = "none"  # a vote for no class, which counts against the others


def rater_of(entry: Entry) -> str:
    return clean_word(entry.cells.get("rater")) or ""


def get_speaker_key(entry: Entry) -> str:
    return speaker_key(clean_speaker(entry.cells.get("speaker")) or "")


def one_for_each_rater(entries: Sequence[Entry]) -> list[Entry]:
    """The rows of one clip, less repeats. Rows that contradict each other are an error."""

    def answer(entry: Entry) -> tuple[object, ...]:
        return clean_emotion(entry.cells.get("emotion")), entry.votes, entry.ratings

    raters: dict[str, Entry] = {}
    for entry in entries:
        first = raters.setdefault(rater_of(entry), entry)
        problem = f"{entry.where}: {entry.cells['path']!r} has another"
        if get_speaker_key(entry) != get_speaker_key(entries[0]):
            raise SertoolError(f"{problem} speaker at {entries[0].where}")
        if answer(entry) != answer(first):
            advice = "if they are two raters, name their column with --column rater=NAME; --where picks rows"
            cause = "from the same rater" if rater_of(entry) else f"({advice})"
            raise SertoolError(f"{problem} emotion or rating at {first.where} {cause}")
    return list(raters.values())


def with_answers(clip: Clip, entries: Sequence[Entry], *, rows_are_raters: bool) -> Clip:
    """The clip with the votes and mean ratings of its rows, and the other columns on which they agree."""
    votes = sum((entry.votes for entry in entries), Counter())
    if rows_are_raters and not votes:
        votes = Counter(filter(None, (clean_word(entry.cells.get("emotion")) for entry in entries)))
        clip = replace(clip, emotion=None, label=None)
    values = {name: [value for entry in entries for value in entry.ratings[name]] for name in entries[0].ratings}
    ratings = {name: round(fmean(numbers), 6) for name, numbers in values.items() if numbers}
    agreed = {name: text for name, text in entries[0].extra.items() if all(e.extra.get(name) == text for e in entries)}
    return replace(clip, ratings=ratings or None, extra=clip.extra | agreed | ({"votes": votes} if votes else {}))


def votes_of(clip: Clip) -> Counter[str]:
    votes = clip.extra.get("votes")
    return votes if isinstance(votes, Counter) else Counter()  # a table may have its own column of that name


def mark_assumed_neutral(clip: Clip) -> Clip:
    """A clip with an emotion is unchanged, and so is one whose raters voted for an emotion and tied."""
    has_emotion_votes = any(map(clean_emotion, votes if isinstance(votes := clip.extra.get("votes"), dict) else ()))
    return clip if has_emotion_votes else replace(clip, assumed_neutral=True)


def with_majority(name: str, clips: list[Clip], *, as_emotion: bool) -> list[Clip]:
    """The commonest vote becomes `majority`. It is also the emotion if asked, or if the corpus has no other label."""
    rated = [votes for clip in clips if (votes := votes_of(clip))]
    if not rated:
        if as_emotion:
            raise SertoolError(f"{name}: has no raters' votes, so --majority cannot label it")
        return clips
    as_emotion = as_emotion or not any(clip.label for clip in clips)
    settled, ties = [], 0
    for clip in clips:
        votes = votes_of(clip)
        (top, most), (_, next_most) = (votes.most_common(2) + [(NO_EMOTION, 0)] * 2)[:2]
        ties += most == next_most > 0
        majority = top if most > next_most and top != NO_EMOTION else None
        extra = clip.extra | {"votes": dict(sorted(votes.items())), "majority": majority}
        settled.append(replace(clip, emotion=majority if as_emotion else clip.emotion, extra=extra))
    alpha = krippendorff_alpha(rated)
    agreement = "" if alpha is None else f"; agreement (Krippendorff's alpha) {alpha:.2f}"
    votes_given, tied = counted(sum(votes.total() for votes in rated), "vote"), counted(ties, "tie")
    log.info("%s: %s on %s; %s, with no majority%s", name, votes_given, counted(len(rated), "clip"), tied, agreement)
    if not as_emotion:
        same = sum(clip.emotion == clip.extra["majority"] for clip in settled if clip.emotion)
        log.info("%s: the majority is the emotion for %s; --majority labels by it instead", name, counted(same, "clip"))
    return settled


def krippendorff_alpha(votes: Sequence[Counter[str]]) -> float | None:
    """1 for full agreement, and 0 for that of chance. Clips may have any number of raters."""

    def disagreement(counts: Counter[str]) -> float:
        return (counts.total() ** 2 - sum(count**2 for count in counts.values())) / (counts.total() - 1)

    compared = [counts for counts in votes if counts.total() > 1]
    pooled: Counter[str] = Counter()
    for counts in compared:
        pooled.update(counts)
    return 1 - sum(map(disagreement, compared)) / disagreement(pooled) if len(pooled) > 1 else None
