"""`--pattern`: fields that are written in the names of the files, such as {speaker}_{emotion}_*."""

import re
from dataclasses import replace
from pathlib import Path

from sertool.corpora.missing_audio import raise_or_skip_errors
from sertool.corpora.own.clips import own_clip
from sertool.errors import SertoolError, UsageError
from sertool.formats.manifest import FIELDS, Clip
from sertool.phrases import counted, some

_READ = ("speaker", "emotion", "gender", "language")
_PART = re.compile(r"(\{[a-zA-Z]\w*(?::[1-9]\d?)?\}|\*)")


class NamePattern:
    def __init__(self, pattern: str) -> None:
        """A field runs to the next of the pattern's separators, or has a width, so a name is read in only one way."""
        self._pattern = pattern
        parts = _PART.split(re.sub(r"\.(wav|flac|mp3|ogg|m4a)$", "", pattern, flags=re.IGNORECASE))
        literal = "".join(parts[::2])
        self.fields = [part[1:-1].partition(":")[0].lower() for part in parts[1::2] if part != "*"]
        if not self.fields or set("{}") & set(literal) or len(set(self.fields)) < len(self.fields):
            raise UsageError(f"--pattern {pattern}: name each field once, in braces: {{speaker}}_{{emotion}}_*")
        if re.search(r"(\{\w+\}|\*)(\{\w+\}|\*)", pattern):
            raise UsageError(f"--pattern {pattern}: a field with nothing after it needs a width, such as {{speaker:2}}")
        for field in FIELDS.intersection(self.fields).difference(_READ):
            raise UsageError(f"--pattern {pattern}: {field} cannot be taken from a name; use {some(_READ)} or your own")
        separators = re.escape(re.sub(r"[^\W_]", "", literal))
        pieces = [re.escape(part) for part in parts]
        for index in range(1, len(parts), 2):
            field, _, width = parts[index][1:-1].lower().partition(":")
            body = f"[^/]{{{width}}}" if width else f"[^/{separators}]+"
            pieces[index] = f"(?P<{field}>{body})" if field else "[^/]*?"
        self._regex = re.compile("".join(pieces), re.IGNORECASE)

    def apply(self, name: str, clips: list[Clip], skip_bad: bool) -> list[Clip]:
        """What a table says about a clip is kept."""
        named, unfit = [], []
        for clip in clips:
            path = Path(clip.path)
            text = "/".join(path.with_suffix("").parts[-1 - self._pattern.count("/") :])
            if not (match := self._regex.fullmatch(text)):
                unfit.append(path.name)
                continue
            read = own_clip(name, path, match.groupdict())
            fields = {
                field: getattr(clip, field) or getattr(read, field) for field in ("speaker", "gender", "language")
            }
            labelled = clip if clip.label else read
            extra = {field: value for field, value in match.groupdict().items() if field not in _READ}
            named.append(
                replace(clip, emotion=labelled.emotion, label=labelled.label, extra=extra | clip.extra, **fields)
            )
        problem = f"{name}: --pattern {self._pattern} does not fit {counted(len(unfit), 'clip')}: {some(unfit, 3)}"
        if not named:
            raise SertoolError(problem)
        if unfit:
            raise_or_skip_errors(problem, skip_bad)
        return named
