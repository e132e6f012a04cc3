import pytest

from sertool.corpora import sheets
from sertool.errors import SertoolError, UsageError
from sertool.steps.fetch import fetch
from tests.corpora.material import plant, wav_bytes, workbook

CLEAN = "path,emotion,speaker\nday1/a.wav,angry,007\nday1/b.wav,sad,008\nday2/ç.wav,happy,007\n"
ROWS = [line.split(",") for line in CLEAN.splitlines()]
FORMS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "letter case": CLEAN.upper(),
    "stray spaces": CLEAN.replace(",", " ,\xa0").replace("\n", " \n "),
    "quotes and spaces": "".join(" , ".join(f'"{cell}"' for cell in row) + " \n" for row in ROWS),
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "title": 'Calls; spring, 2024\nFile,labels.csv\n"Draft" 2\n\n' + CLEAN,
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "Windows separators": CLEAN.replace("/", "\\"),
    "another machine's paths": CLEAN.replace("day", "C:\\Users\\me\\calls\\day").replace("/", "\\"),
    "decomposed accents": CLEAN.replace("ç", "c\u0327"),
    "usual column names": CLEAN.replace("path,emotion,speaker", "File Name,Label,speaker_id"),
    "ids": "file_id,label,Speaker ID\na,angry,007\nb,sad,008\nç,happy,007",
    "row numbers": "".join(f"{number or 'id'},{line}\n" for number, line in enumerate(CLEAN.splitlines())),
    "two tables joined": CLEAN + CLEAN,
}


@pytest.fixture
def read(tmp_path):
    plant(tmp_path, "day1/a.wav", "day1/b.wav", "day2/ç.wav", content=wav_bytes(3))

    def read(table, **options):
        if isinstance(table, str | bytes):
            path = tmp_path / "labels.csv"
            path.write_bytes(table.encode() if isinstance(table, str) else table)
        else:
            table.save(path := tmp_path / "labels.xlsx")
        return fetch(["calls"], path, **options)

    return read


def test_clean_table(read, tmp_path):
    assert [(clip.id, clip.path, clip.speaker, clip.emotion, clip.label) for clip in read(CLEAN)] == [
        ("calls/day1/a", str(tmp_path / "day1/a.wav"), "007", "anger", "angry"),
        ("calls/day1/b", str(tmp_path / "day1/b.wav"), "008", "sadness", "sad"),
        ("calls/day2/ç", str(tmp_path / "day2/ç.wav"), "007", "happiness", "happy"),
    ]


@pytest.mark.parametrize("form", FORMS)
def test_form_gives_the_same_manifest(read, form):
    assert read(FORMS[form]) == read(CLEAN)


def test_workbook_gives_the_same_manifest(read):
    book = workbook(notes=[["Rated in May"]], first=[["Calls"], [], *ROWS[:3]], second=[ROWS[0], ROWS[3]])
    book["first"]["C4"], book["first"]["C4"].number_format = 7, "000"
    assert read(book) == read(CLEAN)


def test_merged_cell_covers_its_rows(read):
    book = workbook(labels=ROWS)
    book["labels"].merge_cells("C2:C4")
    assert [clip.speaker for clip in read(book)] == ["007"] * 3


def test_named_columns(read):
    odd = CLEAN.replace("path,emotion,speaker", "Aufnahme,speaker,Wer?")
    assert read(odd, columns={"path": "aufnahme", "emotion": "speaker", "speaker": "Wer?"}) == read(CLEAN)
    with pytest.raises(UsageError, match="no column 'agent'; it has path, emotion, speaker"):
        read(CLEAN, columns={"speaker": "agent"})


def test_audio_in_another_folder(read, tmp_path):
    table = plant(tmp_path / "meta", "labels.tsv", content=FORMS["tabs"].encode()) / "labels.tsv"
    with pytest.raises(SertoolError, match="no audio file .* for 3 rows.*--audio"):
        fetch(["calls"], table)
    assert fetch(["calls"], table, audio=tmp_path) == read(CLEAN)


@pytest.mark.parametrize(
    "rows", ["a,0,1.5\na,1.5,\nb,,", 'a,0:00,"1,5"\na,0:00:01.500\nb,NA,NA', "a,0,15E-01\na,１．５\nb"]
)
def test_segments(read, rows):
    assert [(clip.id, clip.start, clip.end) for clip in read("file,start,end\n" + rows)] == [
        ("calls/day1/a@0-1.5", 0, 1.5),
        ("calls/day1/a@1.5-", 1.5, None),
        ("calls/day1/b", None, None),
    ]


def test_decimal_commas_beside_semicolons(read):
    assert read("file;start;end\na;0,5;1,250")[0].end == 1.25


def test_findings_are_reported(read, caplog):
    clips = read("file,emotion,rater\na,smug,x\nb,N/A,x\ngone,sad,x\n", skip_bad=True)
    assert [clip.emotion for clip in clips] == ["smug", None]
    for note in (
        "'gone' (line 4)",
        "not in the table: day2/ç.wav",
        "own class: smug",
        "unlabelled 1",
        "kept as they are: rater",
    ):
        assert note in caplog.text
    assert "count as one speaker: it can be a source or a target as a whole" in caplog.text


def test_one_speaker_typed_in_several_ways(read):
    clips = read("file,speaker,sex\na,Anna,F\nb,ANNA,woman\nç,Ａnna.,Female")
    assert {(clip.speaker, clip.gender) for clip in clips} == {("Anna", "female")}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "no header"),
        ("day1/a.wav,sad\n", "no header"),
        ("path,emotion\n", "no rows"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN + "gone.wav,sad,1", r"'gone.wav' \(line 5\).*--skip-bad"),
        (CLEAN + "day2/a.wav,sad,1", "no audio file .*day2/a.wav"),
        (CLEAN + ",sad,1", r"'' \(line 5\)"),
        (CLEAN + "day1/a.wav,sad,007", "csv:5: .* another emotion or rating at .*csv:2.*--column rater="),
        (CLEAN + "day1/a.wav,angry,008", "csv:5: .* another speaker at .*csv:2"),
        (CLEAN + "day1/a.wav,sad,angry,007", "csv:5: 4 cells under 3"),
        ('path,note\na,"open\nb,shut\n', "csv:2: a quote is not closed"),
        ("path,emotion,Emotion\na,sad,sad", "could each be the emotion"),
        ("file,wav\na,b", "could each be the path"),
        ("file,start,end\na,2,1", "csv:2: end .* is not after start"),
        ("file,start,end\na,NaN,1", "csv:2: start 'NaN' is not a time"),
        ("file,start,end\na,-1,1", "csv:2: start '-1' is not a time"),
        ('file,start,end\na,0,"1,250"', "could be decimals or thousands"),
        ("file,start,end\na,0,2500", "lasts 3.00 s; start and end are in seconds"),
        ("file,start_ms,end_ms\na,0,2500", "cannot use the times in 'start_ms'"),
        ("file,onset,offset\na,0,1", "cannot use the times in 'offset'"),
        ("file,start,duration_ms\na,0,1", "cannot use the times in 'duration_ms'"),
        ("file,channel\na,0", "csv:2: channel '0' is not left, right or a number from 1"),
        (
            workbook(labels=[["file", "emotion"], ["a", "=LOWER(C2)"]]),
            "xlsx:2: the emotion is a formula with no result",
        ),
    ],
)
def test_bad_table_names_the_cause(read, table, message):
    with pytest.raises(SertoolError, match=message):
        read(table)


def test_name_that_fits_two_files(read, tmp_path):
    plant(tmp_path, "day2/a.wav")
    with pytest.raises(SertoolError, match="'a.wav' could be .*day1/a.wav or .*day2/a.wav"):
        read("file\na.wav")


def test_damaged_workbook(tmp_path):
    with pytest.raises(SertoolError, match="not a readable xlsx"):
        fetch(["calls"], plant(tmp_path, "labels.xlsx") / "labels.xlsx")


def test_oversized_table(read, monkeypatch):
    monkeypatch.setattr(sheets, "LARGEST_BYTES", 10)
    with pytest.raises(SertoolError, match="the limit for a table"):
        read(CLEAN)


@pytest.mark.parametrize("header", ["start,duration", "offset,duration"])
def test_a_start_and_a_duration(read, header):
    assert [(clip.start, clip.end) for clip in read(f"file,{header}\na,0.1,0.2")] == [(0.1, 0.3)]


def test_numbered_classes_and_words_for_no_label(read):
    table = "file,start,emotion\na,0,1\na,1,1.0\nb,0,None\nb,1,unknown"
    assert [clip.emotion for clip in read(table)] == ["1", "1", None, None]
    mapped = read(table, relabel={"1.0": "sad", "none": "neutral"})
    assert [clip.emotion for clip in mapped] == ["sadness", "sadness", "neutral", None]


def test_each_channel_is_a_clip(read):
    clips = read("file,channel,emotion\na,Left,sad\na,2,angry\na,,happy")
    assert [(clip.id, clip.channel) for clip in clips] == [
        ("calls/day1/a", None),
        ("calls/day1/a#1", 1),
        ("calls/day1/a#2", 2),
    ]
