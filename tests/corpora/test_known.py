from collections import Counter
from pathlib import Path

import pytest

from sertool.corpora.catalogue import CORPORA
from sertool.errors import SertoolError, UsageError
from sertool.steps.fetch import fetch
from tests.corpora.material import LFS_POINTER, plant, wav_bytes, workbook


@pytest.mark.parametrize(
    ("corpus", "name", "expected"),
    [
        ("emodb", "wav/03a01Aa.wav", ("03a01Aa", "03", "fear", "male")),
        ("emodb", "16B10FB.WAV", ("16b10Fb", "16", "happiness", "female")),
        ("ravdess", "Actor_02/03-01-02-01-01-01-02.flac", ("03-01-02-01-01-01-02", "02", "calm", "female")),
        ("cremad", "Crema/1040_ITH_SAD_X.wav", ("1040_ITH_SAD_XX", "1040", "sadness", "male")),
        ("cremad", "1091_IEO_ANG_HI.mp3", ("1091_IEO_ANG_HI", "1091", "anger", "female")),
        ("tess", "OAF_neutral/OA_bite_neutral.wav", ("OAF_bite_neutral", "OAF", "neutral", "female")),
        ("tess", "YAF_back_ps.wav", ("YAF_back_ps", "YAF", "surprise", "female")),
        ("cafe", "D‚go–t/Fort/01-S-2-6.aiff", ("01-S-2-6", "01", "surprise", "male")),
        ("shemo", "female/F01F101.wav", ("F01F101", "F01", "fear", "female")),
        ("shemo", "male/M01W01.wav", ("M01W01", "M01", "surprise", "male")),
        ("urdu", "Sad/SM6_F4_S0100.wav", ("SM6_F4_S0100", "SM6", "sadness", "male")),
        ("aesdd", "fear/f10 (01).wav", ("f10 (1)", "1", "fear", None)),
        ("aesdd", "anger/a06 (5)b.wav", ("a06 (5)b", "5", "anger", None)),
        ("emovo", "EMOVO/f2/pau-f2-l4.wav", ("pau-f2-l4", "f2", "fear", "female")),
        ("savee", "AudioData/KL/sa01.wav", ("KL_sa01", "KL", "sadness", "male")),
        ("savee", "ALL/KL_su15.wav", ("KL_su15", "KL", "surprise", "male")),
        ("emofilm", "f_dis004aes_16k.wav", ("f_dis004aes", None, "contempt", "female")),
        ("emotale", "wav/DK_004_B_5.wav", ("DK_004_B_5", "004", "boredom", None)),
        ("ased", "04Sad/S4-03-01-02-50.wav", ("s4-03-01-02-50", "50", "sadness", "male")),
        ("ased", "a5-03-01-02-25.wav", ("a5-03-01-02-25", "25", "anger", "female")),
        ("turev", "Calm/1234_sk_acik.wav", ("1234_sk_acik", "1234", "neutral", None)),
        ("emospeech", f"go-safe-calm-15-{'ab' * 28}.wav", ("go-safe-calm-15-abababab", "abababab", "neutral", None)),
        ("banglaser", "03-01-03-02-03-01-14.wav", ("03-01-03-02-03-01-14", "14", "anger", None)),
        ("banglaser", "01-01-05-01-01-01-34.wav", ("01-01-05-01-01-01-34", "34", "neutral", None)),
        ("indowave", "Actor_07/07-04-02-03.wav", ("07-04-02-03", "07", "disgust", None)),
        ("audiomnist", "43/0_43_26.wav", ("0_43_26", "43", None, None)),
        ("voxceleb", "wav/id10001/1zcI-whm_o4/00001.wav", ("id10001/1zcI-whm_o4/00001", "id10001", None, None)),
    ],
)
def test_name_grammar(tmp_path, corpus, name, expected):
    (clip,) = fetch([corpus], plant(tmp_path, name))
    assert (clip.id.removeprefix(f"{corpus}/"), clip.speaker, clip.emotion, clip.gender) == expected
    assert clip.path == str(tmp_path / name)


def test_corpus_held_twice_imports_once(tmp_path, caplog):
    plant(tmp_path, "OAF_Sad/OAF_back_sad.wav", "TESS data/OAF_Sad/OAF_back_sad.wav", "OAF_back_sad.mp3")
    assert [clip.path for clip in fetch(["tess"], tmp_path)] == [str(tmp_path / "OAF_Sad/OAF_back_sad.wav")]
    assert "took one copy of 1 clip" in caplog.text


def test_copies_that_differ_are_not_guessed_between(tmp_path):
    plant(tmp_path, "raw/03a01Wa.wav")
    plant(tmp_path, "laryngo/03a01Wa.wav", content=wav_bytes(level=2))
    with pytest.raises(SertoolError, match="name one emodb clip but differ"):
        fetch(["emodb"], tmp_path)
    (tmp_path / "raw").rename(tmp_path / "wav")
    assert fetch(["emodb"], tmp_path)[0].path == str(tmp_path / "wav/03a01Wa.wav")


def test_findings_are_reported(tmp_path, caplog):
    plant(tmp_path, "1001_DFA_ANG_XX.wav", "1076_MTI_SAD_XX.wav", "1006_TIE_HAP_XX.wav", "take2.wav", "._take3.wav")
    assert [clip.id for clip in fetch(["CREMA-D"], tmp_path)] == ["cremad/1001_DFA_ANG_XX"]
    for note in ("3 of its 7442", "1 file not named like its clips: take2.wav", "(silent): 1076", "labels): 1006"):
        assert note in caplog.text


def test_emospeech_takes_only_the_words_of_known_users(tmp_path, caplog):
    known, unknown = "ab" * 28, "d14a028c" + "0" * 48
    names = [f"{start}-15-{known}.wav" for start in ("bacho-safe-angry", "background-safe-calm", "go-safe-None")]
    plant(tmp_path, *names, f"go-safe-angry-15-{unknown}.wav")
    assert [(clip.emotion, clip.language) for clip in fetch(["emospeech"], tmp_path)] == [("anger", "hi")]
    assert "passed over" not in caplog.text


def test_lfs_pointers(tmp_path, caplog):
    plant(tmp_path, "1001_DFA_ANG_XX.wav", content=LFS_POINTER)
    with pytest.raises(SertoolError, match="1 Git LFS pointer in place of audio.*git lfs pull"):
        fetch(["cremad"], tmp_path, skip_bad=True)
    plant(tmp_path, "1001_DFA_SAD_XX.wav")
    with pytest.raises(SertoolError, match="--skip-bad"):
        fetch(["cremad"], tmp_path)
    assert [clip.emotion for clip in fetch(["cremad"], tmp_path, skip_bad=True)] == ["sadness"]
    assert "1001_DFA_ANG_XX.wav" in caplog.text


def test_several_corpora_from_one_parent(tmp_path):
    plant(tmp_path, "EMO-DB/03a01Wa.wav", "elsewhere/03a01Fa.wav", "Crema/1001_DFA_ANG_XX.wav", "calls/sad/1.wav")
    ids = [clip.id for clip in fetch(["emodb", "cremad", "calls", "emodb"], tmp_path)]
    assert ids == ["emodb/03a01Wa", "cremad/1001_DFA_ANG_XX", "calls/sad/1"]


@pytest.mark.parametrize("directory", ["nemo", "nEMO"])
def test_own_corpus_is_imported_without_its_siblings(tmp_path, directory):
    plant(tmp_path, f"{directory}/sad/1.wav", "emodb/03a01Wa.wav")
    assert [clip.id for clip in fetch(["nemo"], tmp_path)] == ["nemo/sad/1"]


def test_a_class_or_an_only_subdirectory_is_not_a_corpus_directory(tmp_path):
    assert [clip.id for clip in fetch(["calls"], plant(tmp_path / "a", "calls/1.wav"))] == ["calls/calls/1"]
    assert len(fetch(["calm"], plant(tmp_path / "b", "calm/1.wav", "angry/1.wav"))) == 2


def test_wrong_folder(tmp_path):
    with pytest.raises(SertoolError, match="no audio files; unpack female.zip"):
        fetch(["shemo"], plant(tmp_path, "female.zip"))
    with pytest.raises(SertoolError, match="names like F01A01.wav; found 03a01Wa.wav"):
        fetch(["shemo"], plant(tmp_path, "03a01Wa.wav"))


@pytest.mark.parametrize(("name", "advice"), [("iemocap", "sail.usc.edu"), ("nnime", "nthu.edu.tw.*labels.csv")])
def test_closed_corpus_says_where_to_ask(name, advice):
    with pytest.raises(UsageError, match=advice):
        fetch([name])


def test_iemocap(tmp_path, caplog):
    turns = ["F000", "M000", "M001", "M002"]
    plant(tmp_path, *(f"Session1/sentences/wav/Ses01F_impro01/Ses01F_impro01_{turn}.wav" for turn in turns))
    plant(tmp_path, "Session1/dialog/wav/Ses01F_impro01.wav")
    with pytest.raises(SertoolError, match="no iemocap labels"):
        fetch(["iemocap"], tmp_path)
    codes = {"F000": "hap", "M000": "exc", "M001": "xxx", "F009": "sad"}
    lines = [
        f"[6.29 - 8.23]\tSes01F_impro01_{turn}\t{code}\t[2.5, 2.5, 2.5]\r\nC-E2:\tFear;\t()\r\n"
        for turn, code in codes.items()
    ]
    header = "% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]\r\n\r\n"
    plant(tmp_path, "Session1/dialog/EmoEvaluation/Ses01F_impro01.txt", content=(header + "".join(lines)).encode())
    assert [(clip.speaker, clip.emotion, clip.label) for clip in fetch(["iemocap"], tmp_path)] == [
        ("Ses01F", "happiness", "hap"),
        ("Ses01M", "excitement", "exc"),
        ("Ses01M", None, "xxx"),
        ("Ses01M", None, None),
    ]
    assert "no audio for 1 labelled turn: Ses01F_impro01_F009" in caplog.text
    assert "no label for 1 turn: Ses01F_impro01_M002" in caplog.text
    assert "passed over" not in caplog.text
    merged = fetch(["iemocap"], tmp_path, relabel={"excited": "happy"})[1]
    assert (merged.emotion, merged.label) == ("happiness", "exc")
    with pytest.raises(UsageError, match="--map label 'exited'"):
        fetch(["iemocap"], tmp_path, relabel={"exited": "happiness"})


def test_emofilm_speakers_come_from_its_legend(tmp_path):
    plant(tmp_path, "wav/f_tri004aes.wav", "wav/m_ans001aen.wav", "wav/m_gio002aen.wav")
    header = ["file", "speaker", "film"]
    workbook(
        female=[header, ["f_tri004aes", "??", "Heat"]],
        male=[header, ["m_ans001aen", "Jonas Lindell", "Heat"], ["m_gio002aen", "jonás lindel", None]],
    ).save(tmp_path / "f_m_corpus_it_es_en_legend.xlsx")
    assert [(clip.speaker, clip.language, clip.extra) for clip in fetch(["emofilm"], tmp_path / "wav")] == [
        (None, "es", {"film": "heat"}),
        ("jonas lindell", "en", {"film": "heat"}),
        ("jonas lindell", "en", {}),
    ]


def test_emofilm_films_have_one_spelling(tmp_path):
    spellings = {
        "brokeback mountain": ["Brokeback", "borkeback mountain", "borkebackmountain"],
        "a beautiful mind": ["a bautiful mind", "Beautiful Mind"],
        "the lives of others": ["the live of the others", "the life of the others"],
        "good will hunting": ["will hinting"],
        "the others": [],
        "21 grams": [],
    }
    films = [(title, typed) for title, others in spellings.items() for typed in (title, title, *others)]
    rows = [[f"f_tri{number:03}aes", "x", typed] for number, (_, typed) in enumerate(films)]
    plant(tmp_path, *(f"{row[0]}.wav" for row in rows))
    workbook(all=[["file", "speaker", "film"], *rows]).save(tmp_path / "f_m_corpus_it_es_en_legend.xlsx")
    assert [clip.extra["film"] for clip in fetch(["emofilm"], tmp_path)] == [title for title, _ in films]


def each(number, emotions):
    return dict.fromkeys(emotions.split(), number)


PUBLISHED = {
    "aesdd": {"anger": 121, "disgust": 122, "fear": 120, "happiness": 119, "sadness": 122 + 1},  # one is broken
    "cafe": each(144, "anger disgust happiness fear surprise sadness") | {"neutral": 72},
    "cremad": each(1271, "anger disgust fear happiness sadness") | {"neutral": 1087},
    "savee": each(60, "anger disgust fear happiness sadness surprise") | {"neutral": 120},
    "tess": each(400, "anger disgust fear happiness neutral surprise sadness"),
    "urdu": each(100, "anger happiness neutral sadness"),
    "shemo": {"anger": 1059, "neutral": 1028, "sadness": 449, "surprise": 225, "happiness": 201, "fear": 38},
    "emodb": {"anger": 127, "boredom": 81, "disgust": 46, "fear": 69, "happiness": 71, "sadness": 62, "neutral": 79},
    "ravdess": each(192, "calm happiness sadness anger fear disgust surprise") | {"neutral": 96},
    "emovo": each(84, "anger disgust fear happiness neutral surprise sadness"),
}


@pytest.mark.parametrize("name", ["aesdd", "cafe", "cremad", "savee", "tess", "urdu", "shemo"])
def test_every_real_name_parses(real_data, name):
    corpus = CORPORA[name]
    lines = (real_data / "corpora/names" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    takes = [corpus.grammar(Path(line)) for line in lines]
    assert len({take.key for take in takes}) == len(lines) == (2838 if name == "shemo" else corpus.clips)
    assert len({take.speaker for take in takes}) == corpus.speakers
    emotions = Counter(take.emotion for take in takes)
    assert set(emotions) == set(corpus.emotions)
    assert emotions <= Counter(PUBLISHED[name]) if name == "shemo" else emotions == PUBLISHED[name]


@pytest.mark.parametrize("name", ["emodb", "ravdess", "emovo"])
def test_whole_real_corpus(real_data, name):
    clips = fetch([name], real_data / "corpora")
    assert Counter(clip.emotion for clip in clips) == PUBLISHED[name]
    assert len({clip.speaker for clip in clips}) == CORPORA[name].speakers


def test_real_quirks(real_data):
    quirks = real_data / "corpora/quirks"
    assert [clip.id for clip in fetch(["cremad"], quirks)] == ["cremad/1040_ITH_SAD_XX"]
    with pytest.raises(SertoolError, match="known to be broken"):
        fetch(["aesdd"], quirks)
