"""Several raters, ratings, speaker tables and fields in file names."""

import csv
from collections import Counter

import pytest

from sertool.corpora.own.raters import krippendorff_alpha
from sertool.errors import SertoolError, UsageError
from sertool.formats.manifest import read_manifests, write_manifest
from sertool.steps.fetch import fetch
from tests.corpora.material import plant

LETTERS = {"A": "anger", "S": "sad", "H": "happy"}
FORMS = {
    "rows": (
        "file,annotator,label,arousal\na,x,angry,4\na,y,Anger,5\na,z,sad,3\nb,x,sad,1\nb,y,happy,2\nb,y,happy,2\nb,z,,NA",
        {},
    ),
    "numbered": ("file;rater1;rater2;rater3;arousal_1;arousal_2\na;angry;mad;sad;3,5;4,5\nb;sad;joy;?;1,5;", {}),
    "named": (
        "file,Ann,Bo,Cy,Ann A,Bo A\na,A,a,S,4,4\nb,S,H,,1,2",
        {"columns": {"emotion": "ann, bo, cy", "arousal": "* a"}, "relabel": LETTERS},
    ),
    "counts": (
        '"",A,H,S,fileName,arousal\n101,2,0,1,a,4\n102,0,1,1,b,1.5\n201,0,9,0,a,1',
        {"columns": {"counts": "A,H,S"}, "where": {"1": "1*"}, "relabel": LETTERS},
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(table, audio_files=("a.wav", "b.wav"), **options):
        (plant(tmp_path, *audio_files) / "labels.csv").write_text(table)
        return fetch(["calls"], tmp_path / "labels.csv", **options)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_the_majority_labels_a_clip_and_a_tie_does_not(read, caplog, form):
    table, options = FORMS[form]
    assert [(clip.emotion, clip.ratings, clip.extra) for clip in read(table, **options)] == [
        ("anger", {"arousal": 4}, {"votes": {"anger": 2, "sadness": 1}, "majority": "anger"}),
        (None, {"arousal": 1.5}, {"votes": {"happiness": 1, "sadness": 1}, "majority": None}),
    ]
    assert "5 votes on 2 clips; 1 tie" in caplog.text


def test_classes_are_merged_before_votes_are_counted(read):
    table = "file,label1,label2,label3\na,happy,excited,sad\nb,none,none,sad"
    assert [clip.emotion for clip in read(table, relabel={"excited": "happy"})] == ["happiness", None]


def test_a_mistyped_vote_is_pointed_out(read, caplog):
    read("file,rater1,rater2\na,angry,angyr")
    assert "own class: angyr" in caplog.text


def test_an_acted_emotion_stays_unless_the_majority_is_asked_for(read):
    table = "file,emotion,rater1,rater2\na,sad,angry,angry"
    assert [(clip.emotion, clip.extra["majority"]) for clip in read(table)] == [("sadness", "anger")]
    assert [(clip.emotion, clip.label) for clip in read(table, majority=True)] == [("anger", "sad")]


def test_agreement_matches_krippendorffs_own_example():
    """Computing Krippendorff's Alpha-Reliability (2011), part C: four observers, with missing values."""
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert krippendorff_alpha(list(map(Counter, units))) == pytest.approx(0.743, abs=0.0005)


def test_other_columns_and_ratings_survive_a_manifest(read, tmp_path):
    table = "file,Site,valence,tension,corpus,start_ms,votes\na,007,positive,-2,x,5,3"
    (clip,) = read(table, ratings={"stress": "tension"}, columns={"start": "", "end": ""})
    assert (clip.corpus, clip.ratings) == ("calls", {"stress": -2})
    assert clip.extra == {"Site": "007", "valence": "positive", "start_ms": "5", "votes": "3"}
    write_manifest([clip], tmp_path / "m.jsonl")
    assert read_manifests([tmp_path / "m.jsonl"]) == [clip]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("file,rater,label\na,x,sad\na,X,angry", {}, "csv:3: .*csv:2 from the same rater"),
        ("file,arousal\na,3\nb,high", {}, "csv:3: arousal 'high' is not a number"),
        ('file,arousal\na,"1,250"', {}, "decimals or thousands"),
        ("file,A,S\na,1,0.5", {"columns": {"counts": "A,S"}}, "csv:2: '0.5' under 'S' is not a number of votes"),
        ("file,s1,s2\na,x,y", {"columns": {"speaker": "s?"}}, "fits more than one column"),
        ("file,label\na,sad", {"where": {"label": "joy"}}, "none that --where picks"),
        ("file,rater,arousal\na,x,5\na,y,4\na,z,-99", {}, "csv:4: arousal -99 is far outside"),
        ("file,rater,arousal\na,x,99\na,y,99\na,z,4", {}, "csv:2: arousal 99 is far outside"),
        ("file,arousal_1,arousal_2\na,3,45\nb,2,4", {}, "csv:2: arousal 45 is far outside"),
        ("file,arousal_1,arousal_2\na,30,80\nb,-99,4", {}, "csv:3: arousal -99 is far outside"),
        ("file,arousal\na,3\nb,0", {"scales": {"arousal": "1..5"}}, "csv:3: arousal 0 is outside its scale, 1..5"),
        ("file,arousal\na,3", {"scales": {"arousal": "1-5"}}, "--scale: .* is not MIN..MAX"),
        ("file,arousal\na,3", {"scales": {"valence": "1..5"}}, "--scale valence: .*ratings found: arousal"),
        ("file,label\na,sad", {"majority": True}, "no raters' votes"),
    ],
)
def test_bad_answers_name_the_cause(read, table, options, message):
    with pytest.raises(SertoolError, match=message):
        read(table, **options)


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("{speaker}_{emotion}_{take}", "007_sad_2.wav"),
        ("{Speaker}/*-{emotion}-{take}.wav", "happy/007/x-y-SAD-2.WAV"),
        ("s{speaker:3}{emotion:3}{take}", "S007sad2.flac"),
    ],
)
def test_fields_from_file_names(tmp_path, pattern, name):
    (clip,) = fetch(["own"], plant(tmp_path, name), pattern=pattern)
    assert (clip.speaker, clip.emotion, clip.extra) == ("007", "sadness", {"take": "2"})


def test_a_name_that_does_not_fit_is_not_guessed_at(tmp_path):
    plant(tmp_path, "anna_sad.wav", "anna_b_sad.wav")
    with pytest.raises(SertoolError, match="does not fit 1 clip: anna_b_sad.wav"):
        fetch(["own"], tmp_path, pattern="{speaker}_{emotion}")
    assert len(fetch(["own"], tmp_path, pattern="{speaker}_{emotion}", skip_bad=True)) == 1


@pytest.mark.parametrize("pattern", ["speaker_emotion", "{speaker}{emotion}", "{a}_{a}", "{path}", "{speaker"])
def test_bad_pattern(tmp_path, pattern):
    with pytest.raises(UsageError, match="--pattern"):
        fetch(["own"], plant(tmp_path, "a.wav"), pattern=pattern)


def test_speaker_table(read, tmp_path, caplog):
    (people := tmp_path / "people.csv").write_text("Speakers\n\nID;Sex;Age\n7;F;30\nanna;m;41\nnobody;f;2")
    clips = read("file,speaker,gender\na,007,\nb,Anna,f\nc,Bo,", ("a.wav", "b.wav", "c.wav"), speakers=people)
    assert [(clip.gender, clip.extra) for clip in clips] == [
        ("female", {"Age": "30"}),
        ("female", {"Age": "41"}),
        (None, {}),
    ]
    assert "for 1 speaker: Bo" in caplog.text
    with pytest.raises(SertoolError, match="no row fits a speaker"):
        read("file,speaker\na,Bo", speakers=people)
    people.write_text("speaker,age\nBo,3\nBO,4")
    with pytest.raises(SertoolError, match="people.csv:3: .*says otherwise"):
        read("file,speaker\na,Bo", speakers=people)


def test_a_second_source_is_refused(sertool):
    assert "--speakers" in sertool("fetch", "own", "--from", "a.csv", "--from", "b.csv", status=2).stderr


def test_emotale_by_name_and_as_an_unknown_corpus(tmp_path):
    plant(tmp_path, "wav/DK_001_A_1.wav", "wav/EN_004_S_2.wav")
    (tmp_path / "speaker_info.csv").write_text("speaker,gender,age\n001,F,22\n004,M,24")
    with (tmp_path / "annotations.csv").open("w") as file:
        header = ["file", *(f"a{n}_{kind}" for n in (1, 2, 3) for kind in ("A", "V", "D", "cat")), "gt_emotion"]
        csv.writer(file).writerow(header)
        file.write("DK_001_A_1.wav,4,1,5,H,5,2,5,H,3,3,5,A,A\nEN_004_S_2.wav,1,2,1,S,1,2,2,H,1,2,3,A,S")
    known = fetch(["emotale"], tmp_path)
    unknown = fetch(
        ["mine"],
        tmp_path / "annotations.csv",
        pattern="{language}_{speaker}_{emotion}_*",
        speakers=tmp_path / "speaker_info.csv",
        columns={"votes": "a?_cat", "arousal": "a?_A", "valence": "a?_V", "dominance": "a?_D"},
        relabel=LETTERS,
    )
    for clips in (known, unknown):
        assert [(clip.speaker, clip.gender, clip.emotion, clip.extra["majority"], clip.ratings) for clip in clips] == [
            ("001", "female", "anger", "happiness", {"arousal": 4, "valence": 2, "dominance": 5}),
            ("004", "male", "sadness", None, {"arousal": 1, "valence": 2, "dominance": 2}),
        ]
    assert known[0].rating_scales == dict.fromkeys(("arousal", "valence", "dominance"), (1, 5))
    assert [clip.language for clip in known] == ["da", "en"]
    assert [clip.emotion for clip in fetch(["emotale"], tmp_path, majority=True)] == ["happiness", None]
    assert fetch(["emotale"], tmp_path, relabel={"A": "happy"})[1].extra["majority"] == "happiness"


def test_a_stated_scale_is_carried_by_the_rows_that_have_the_rating(read):
    clips = read("file,arousal\na,-99\nb,", scales={"arousal": "-100..100"})
    assert [clip.rating_scales for clip in clips] == [{"arousal": (-100, 100)}, None]


@pytest.mark.parametrize("values", [(80, 99, 10), (-99, -40, 70), (0, 1, 5), (1, 2, 9), (350, 900, 1400)])
def test_widely_spread_ratings_are_not_outliers(read, values):
    (clip,) = read("file,arousal_1,arousal_2,arousal_3\na," + ",".join(map(str, values)))
    assert clip.ratings == {"arousal": pytest.approx(sum(values) / 3)}
