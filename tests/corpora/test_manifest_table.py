"""`fetch -o FILE.csv`, and reading that table back."""

import csv
from dataclasses import replace

import pytest

from sertool.errors import SertoolError, UsageError
from sertool.formats.manifest import Clip
from sertool.steps.fetch import fetch
from sertool.steps.fetch_output import check_fetch_output, write_clips
from tests.corpora.material import plant, wav_bytes


@pytest.fixture
def clips(tmp_path):
    plant(tmp_path, "a.wav", "b, é.wav", content=wav_bytes(3))
    extra = {"note": "=1+1", "quoted": "'=x", "lines": "a\nb", "age": 6, "votes": {"anger": 2}, "majority": None}
    return [
        Clip("calls/a@0-1.5#2", str(tmp_path / "a.wav"), "calls", "007", start=0.0, end=1.5, channel=2),
        Clip("calls/a@2.0-3.0", str(tmp_path / "a.wav"), "calls", "'t Hart", start=2.0, end=3.0, assumed_neutral=True),
        Clip(
            "calls/b",
            str(tmp_path / "b, é.wav"),
            "calls",
            "@bo",
            "anger",
            "W",
            "de",
            "male",
            synthetic=True,
            extra=extra,
            ratings={"valence": -0.5, "stress": 2},
            rating_scales={"valence": (-1, 1)},
        ),
    ]


def read_table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def write_table(path, rows, **options):
    with path.open("w", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, rows[0], **options)
        writer.writeheader()
        writer.writerows(rows)


def test_round_trip_keeps_every_field_and_escapes_formulas(clips, tmp_path):
    write_clips(clips, table := tmp_path / "t.csv")
    assert fetch(["calls"], table) == clips
    row = read_table(table)[2]
    assert (row["speaker"], row["note"], row["valence"]) == ("'@bo", "'=1+1", "-0.5")


def test_one_corpus_is_renamed_and_several_keep_their_names(clips, tmp_path):
    write_clips(clips, tmp_path / "one.csv")
    assert [clip.id for clip in fetch(["mine"], tmp_path / "one.csv")][2] == "mine/b"
    clips[2] = replace(clips[2], id="other/b", corpus="other")
    write_clips(clips, tmp_path / "two.csv")
    assert fetch(["all"], tmp_path / "two.csv") == clips


def test_edits_from_a_spreadsheet_are_read(clips, tmp_path):
    write_clips(clips, table := tmp_path / "t.csv")
    rows = read_table(table)
    rows[1] |= {"emotion": "Angry", "start": "2,5"}
    write_table(table, rows, delimiter=";")
    table.write_text(table.read_text().replace("corpus;id;sertool_fields", "Corpus;ID;Sertool Fields"))
    clip = fetch(["calls"], table)[1]
    assert (clip.id, clip.emotion, clip.assumed_neutral) == ("calls/a@2.5-3.0", "anger", False)
    write_table(table, [*rows, rows[2] | {"path": "a.wav"}], delimiter=";")
    with pytest.raises(SertoolError, match="'calls/b' is in two rows"):
        fetch(["calls"], table)


def test_a_table_is_replaced_only_if_no_line_is_lost(clips, tmp_path):
    write_clips(clips[:1], table := tmp_path / "t.csv")
    check_fetch_output(table, [])
    write_clips(clips[:2], table)
    table.write_text(edited := table.read_text().replace(",007,,", ",007,sad,"))
    with pytest.raises(UsageError, match="would lose 1 line"):
        write_clips(clips[:2], table)
    assert table.read_text() == edited


def test_other_tables_are_refused_as_output(tmp_path):
    (tmp_path / "labels.csv").write_text("path,emotion\na.wav,sad\n")
    for name, message in (("labels.csv", "name another file"), ("new.xlsx", "JSON Lines or CSV")):
        with pytest.raises(UsageError, match=message):
            check_fetch_output(tmp_path / name, [])


def test_command_writes_csv(sertool, tmp_path):
    sertool("fetch", "calls", "--from", plant(tmp_path, "sad/a.wav"), "-o", tmp_path / "t.csv")
    assert [(row["id"], row["emotion"]) for row in read_table(tmp_path / "t.csv")] == [("calls/sad/a", "sadness")]
