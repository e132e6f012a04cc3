"""A Kaldi data folder as a label table."""

import os
from pathlib import Path

import soundfile

from sertool.corpora.own.audio_paths import AudioPaths
from sertool.corpora.sheets import Sheet, read_lines, sheet_of
from sertool.errors import SertoolError

_CHANNELS = {"A": "1", "B": "2", "1": "1", "2": "2"}
Keyed = dict[str, tuple[str, str]]  # a line's first word to its place, for messages, and the rest of it


def read_kaldi(directory: Path, audio_root: Path | None) -> tuple[Sheet, Path]:
    """The table, and the root of its relative paths.

    Each utt2NAME or spk2NAME file is the column NAME, so utt2spk, utt2emo and spk2gender need no more.
    """
    scp_entries = read_key_values(directory / "wav.scp")
    for location, path in scp_entries.values():
        if path.endswith("|"):
            raise SertoolError(f"{location}: is a command, which sertool does not run; give the audio file's path")
    recordings = {key: {"path": path} for key, (_, path) in scp_entries.items()}
    audio_root = audio_root or _find_audio_root(directory, [path for _, path in scp_entries.values()])
    if (directory / "reco2file_and_channel").is_file():
        _add_channels(recordings, directory / "reco2file_and_channel", AudioPaths(audio_root))
    rows = {key: (location, recordings[key]) for key, (location, _) in scp_entries.items()}
    if (directory / "segments").is_file():
        rows = {
            key: (location, _parse_segment(location, text, recordings))
            for key, (location, text) in read_key_values(directory / "segments").items()
        }
    for file in [*directory.glob("text"), *sorted(directory.glob("utt2*")), *sorted(directory.glob("spk2*"))]:
        if file.is_file() and not file.suffix and file.name != "spk2utt":
            values = read_key_values(file)
            for key, (_, cells) in rows.items():
                owner = cells.get("spk", "") if file.name.startswith("spk2") else key
                cells[file.name.split("2", 1)[-1]] = values.get(owner, ("", ""))[1]
    table = [(location, cells | {"utterance": key}) for key, (location, cells) in rows.items()]
    return sheet_of(directory, table), audio_root


def _parse_segment(location: str, text: str, recordings: dict[str, dict[str, str]]) -> dict[str, str]:
    match text.split():
        case [key, start, end, *channel] if key in recordings and len(channel) < 2 and all(map(str.isdecimal, channel)):
            cells = recordings[key] | {"start": start, "end": "" if end.partition(".")[0] == "-1" else end}
            return cells | ({"channel": str(int(channel[0]) + 1)} if channel else {})
    raise SertoolError(
        f"{location}: expected an utterance, a recording of wav.scp, a start, an end and optionally a channel from 0"
    )


def _add_channels(recordings: dict[str, dict[str, str]], table: Path, files: AudioPaths) -> None:
    for key, (location, text) in read_key_values(table).items():
        if len(fields := text.rsplit(maxsplit=1)) != 2 or fields[1].upper() not in _CHANNELS:
            raise SertoolError(f"{location}: expected a recording, a file name and a channel: A, B, 1 or 2")
        # Many recipes list files that are already split into one for each side.
        if key in recordings and not any(map(_is_mono, files.candidates(recordings[key]["path"]))):
            recordings[key]["channel"] = _CHANNELS[fields[1].upper()]


def _is_mono(path: Path) -> bool:
    try:
        return soundfile.info(os.fsencode(path)).channels == 1
    except soundfile.LibsndfileError:
        return False


def _find_audio_root(directory: Path, paths: list[str]) -> Path:
    """Relative paths start at the recipe's directory, which is an ancestor of the data directory."""
    relative_paths = [path for path in paths[:20] if not Path(path).is_absolute()]
    roots = (directory, *directory.parents, Path.cwd())
    return next((root for root in roots if any((root / path).is_file() for path in relative_paths)), directory)


def read_key_values(file: Path) -> Keyed:
    lines: Keyed = {}
    for number, line in enumerate(read_lines(file), 1):
        if line.strip():
            key, rest, *_ = (*line.strip().split(maxsplit=1), "")
            if lines.setdefault(key, (f"{file}:{number}", rest))[1] != rest:
                raise SertoolError(f"{file}:{number}: {key!r} has an earlier line that says otherwise")
    return lines
