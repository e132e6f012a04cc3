"""The corpora that sertool knows by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sertool.corpora.known import file_names
from sertool.formats.emotions import THESIS_EMOTIONS
from sertool.formats.field_names import plain_name

DEMO_NAMES = ("demo-a", "demo-b", "demo-c")
_SIX = (*THESIS_EMOTIONS, "neutral")
_SEVEN = (*_SIX, "surprise")


@dataclass(frozen=True)
class Corpus:
    name: str
    grammar: file_names.Grammar
    example: str  # a file name, for the message when none is found
    language: str | None
    emotions: tuple[str, ...]
    clips: int  # in a whole copy, broken ones included
    speakers: int | None
    licence: str
    citation: str
    ask_at: str | None = None  # None for a corpus that sertool downloads
    megabytes: int | None = None  # of the download, where known
    unlisted: int = 0  # clips that the download goes without, as no checksum is published for them
    elsewhere: str | None = None  # what to try when the download fails
    folder: str | None = None  # holds the right file when several have one name
    not_clips: str | None = None  # matches the paths of its other audio, which needs no warning
    broken: Mapping[str, str] = field(default_factory=dict)  # key -> cause
    assumed_neutral: bool = False  # natural speech with no emotion labels
    turn_count: int | None = None  # the row count, where each of its `clips` files is split into turns


_CREMAD_TWINS = ("1006_TIE_HAP", "1006_TIE_NEU", "1013_WSI_DIS", "1013_WSI_SAD", "1017_IWW_ANG", "1017_IWW_FEA")

_KNOWN = (
    Corpus(
        "emodb",
        file_names.emodb,
        example="03a01Wa.wav",
        language="de",
        emotions=(*_SIX, "boredom"),
        clips=535,
        speakers=10,
        licence="CC BY 4.0",
        citation="Burkhardt et al., 2005, A Database of German Emotional Speech",
        megabytes=40,
        folder="wav",
    ),
    Corpus(
        "ravdess",
        file_names.ravdess,
        example="03-01-05-01-01-01-01.wav",
        language="en",
        emotions=(*_SEVEN, "calm"),
        clips=1440,
        speakers=24,
        licence="CC BY-NC-SA 4.0",
        citation="Livingstone and Russo, 2018, The Ryerson Audio-Visual Database of Emotional Speech and Song",
        megabytes=208,
    ),
    Corpus(
        "cremad",
        file_names.cremad,
        example="1001_DFA_ANG_XX.wav",
        language="en",
        emotions=_SIX,
        clips=7442,
        speakers=91,
        licence="ODbL 1.0",
        citation="Cao et al., 2014, CREMA-D: Crowd-Sourced Emotional Multimodal Actors Dataset",
        megabytes=606,
        unlisted=4,
        elsewhere="GitHub refuses it when its Git LFS quota is spent, so clone its makers' mirror, "
        "https://gitlab.com/cs-cooper-lab/crema-d-mirror, then: sertool fetch cremad --from crema-d-mirror",
        folder="AudioWAV",
        broken={"1076_MTI_SAD_XX": "silent"} | {f"{twin}_XX": "same audio under two labels" for twin in _CREMAD_TWINS},
    ),
    Corpus(
        "tess",
        file_names.tess,
        example="OAF_back_angry.wav",
        language="en",
        emotions=_SEVEN,
        clips=2800,
        speakers=2,
        licence="CC BY-NC 4.0",
        citation="Dupuis and Pichora-Fuller, 2010, Toronto Emotional Speech Set",
    ),
    Corpus(
        "cafe",
        file_names.cafe,
        example="01-C-1-1.wav",
        language="fr",
        emotions=_SEVEN,
        clips=936,
        speakers=12,
        licence="CC BY-NC-SA 4.0",
        citation="Gournay, Lahaie and Lefebvre, 2018, A Canadian French Emotional Speech Dataset",
    ),
    Corpus(
        "shemo",
        file_names.shemo,
        example="F01A01.wav",
        language="fa",
        emotions=("anger", "fear", "happiness", "sadness", "neutral", "surprise"),
        clips=3000,
        speakers=87,
        licence="academic use",
        citation="Mohamad Nezami, Jamshid Lou and Karami, 2019, ShEMO",
        megabytes=871,
    ),
    Corpus(
        "urdu",
        file_names.urdu,
        example="SM2_F4_A026.wav",
        language="ur",
        emotions=("anger", "happiness", "sadness", "neutral"),
        clips=400,
        speakers=29,
        licence="research use",
        citation="Latif et al., 2018, Cross Lingual Speech Emotion Recognition: Urdu vs. Western Languages",
    ),
    Corpus(
        "emotale",
        file_names.emotale,
        example="DK_004_A_5.wav",
        language=None,
        emotions=("anger", "happiness", "sadness", "neutral", "boredom"),
        clips=800,
        speakers=18,
        licence="copyright, no licence",
        citation="EmoTale: An Enacted Speech-emotion Dataset in Danish, ASRU 2025",
    ),
    Corpus(
        "ased",
        file_names.ased,
        example="a5-03-01-02-50.wav",
        language="am",
        emotions=("anger", "fear", "happiness", "sadness", "neutral"),
        clips=2474,
        speakers=65,
        licence="none stated",
        citation="Retta et al., 2022, A New Amharic Speech Emotion Dataset and Classification Benchmark",
    ),
    Corpus(
        "turev",
        file_names.turev,
        example="1234_sk_acik.wav",
        language="tr",
        emotions=("anger", "happiness", "sadness", "neutral"),
        clips=1735,
        speakers=6,
        licence="CC BY-NC-ND 4.0",
        citation="Canpolat, Ormanoğlu and Zeyrek, 2020, Turkish Emotion Voice Database (TurEV-DB)",
    ),
    Corpus(
        "emospeech",
        file_names.emospeech,
        example="help-safe-angry-TIME-USER.wav",
        language=None,
        emotions=("anger", "fear", "happiness", "neutral"),
        clips=2023,
        speakers=106,
        licence="CC BY-NC-SA 4.0",
        citation="Banga et al., 2019, Indian EmoSpeech Command Dataset",
        not_clips=r"-[0-9a-f]{56}\.\w+$",  # background noise, and the words of the unknown user
    ),
    Corpus(
        "aesdd",
        file_names.aesdd,
        example="a03 (4).wav",
        language="el",
        emotions=THESIS_EMOTIONS,
        clips=605,
        speakers=6,
        licence="non-commercial research",
        citation="Vryzas et al., 2018",
        ask_at="http://m3c.web.auth.gr/research/aesdd-speech-emotion-recognition/",
        broken={"s05 (3)": "a header with no audio"},
    ),
    Corpus(
        "emovo",
        file_names.emovo,
        example="rab-f1-b1.wav",
        language="it",
        emotions=_SEVEN,
        clips=588,
        speakers=6,
        licence="see its page",
        citation="Costantini et al., 2014",
        ask_at="http://voice.fub.it/activities/corpora/emovo/index.html",
    ),
    Corpus(
        "savee",
        file_names.savee,
        example="DC/a01.wav or DC_a01.wav",
        language="en",
        emotions=_SEVEN,
        clips=480,
        speakers=4,
        licence="own agreement",
        citation="Haq and Jackson, 2010",
        ask_at="https://cvssp.org/savee/Register.html",
    ),
    Corpus(
        "iemocap",
        file_names.iemocap,
        example="Ses01F_impro01_F000.wav",
        language="en",
        emotions=(*_SEVEN, "excitement", "frustration"),
        clips=10039,
        speakers=10,
        licence="own agreement",
        citation="Busso et al., 2008",
        ask_at="https://sail.usc.edu/iemocap/iemocap_release.htm",
        not_clips=r"/dialog/wav/[^/]+$",  # the whole dialogues repeat the turns
    ),
    Corpus(
        "emofilm",
        file_names.emofilm,
        example="f_tri004aes.wav",
        language=None,
        emotions=("anger", "fear", "happiness", "sadness", "contempt"),
        clips=1115,
        speakers=None,
        licence="see its page",
        citation="Parada-Cabaleiro et al., 2018",
        ask_at="https://zenodo.org/record/7665999",
    ),
    Corpus(
        "voxceleb",
        file_names.voxceleb,
        example="id10001/VIDEO/00001.wav",
        language=None,
        emotions=(),
        clips=153516,
        speakers=1251,
        licence="CC BY 4.0",
        citation="Nagrani, Chung and Zisserman, 2017",
        ask_at="https://mm.kaist.ac.kr/datasets/voxceleb/",
    ),
    Corpus(
        "banglaser",
        file_names.parse_banglaser,
        example="03-01-03-02-01-01-07.wav",
        language="bn",
        emotions=("anger", "happiness", "sadness", "neutral", "surprise"),
        clips=1466,
        speakers=34,
        licence="CC BY 4.0",
        citation="BanglaSER",
        ask_at="https://github.com/pritam-banik-roy/Bengali-Speech-Emotion-Recognition-App",
    ),
    Corpus(
        "indowave",
        file_names.parse_indowave,
        example="01-02-01-03.wav",
        language="id",
        emotions=("disgust", "happiness", "neutral", "surprise", "disappointment"),
        clips=300,
        speakers=10,
        licence="CC BY 4.0",
        citation="IndoWaveSentiment",
        ask_at="https://github.com/RizukiAcid/IndoWaveSentiment",
    ),
    Corpus(
        "harper",
        file_names.parse_harper,
        example="agent/0002f70f7386445b.wav",
        language="en",
        emotions=(),
        clips=2892,
        speakers=59,
        licence="CC BY 4.0",
        citation="Wu et al., 2020, HarperValleyBank: A Domain-Specific Spoken Dialog Corpus",
        turn_count=19282,
        assumed_neutral=True,
    ),
    Corpus(
        "speechocean",
        file_names.parse_speechocean,
        example="000010011.WAV",
        language="en",
        emotions=(),
        clips=5245,
        speakers=250,
        licence="free for any use",
        citation="Zhang et al., 2021, speechocean762: An Open-Source Non-native English Speech Corpus",
        assumed_neutral=True,
    ),
    Corpus(
        "librispeech",
        file_names.parse_librispeech,
        example="103-1240-0000.flac",
        language="en",
        emotions=(),
        clips=292367,
        speakers=2484,
        licence="CC BY 4.0",
        citation="Panayotov et al., 2015",
        ask_at="https://www.openslr.org/12",
        assumed_neutral=True,
    ),
    Corpus(
        "audiomnist",
        file_names.parse_audiomnist,
        example="0_01_0.wav",
        language="en",
        emotions=(),
        clips=30000,
        speakers=60,
        licence="MIT",
        citation="Becker et al., AudioMNIST",
        assumed_neutral=True,
    ),
    Corpus(
        "commands",
        file_names.parse_commands,
        example="clean/UUID.wav",
        language="en",
        emotions=(),
        clips=619,
        speakers=None,
        licence="Apache-2.0",
        citation="Picovoice, Speech-to-Intent Benchmark",
        not_clips="/noise/[^/]+$",
        assumed_neutral=True,
    ),
)
CORPORA = {corpus.name: corpus for corpus in _KNOWN}

# These have no published layout, so they come in as a label table. Each is in Mandarin.
ASK_FOR_TABLE = {
    "cheavd": "ask at http://www.chineseldc.org/emotion.html",
    "cve": "ask its authors (Liu and Pell, 2012)",
    "nnime": "ask at https://nnime.ee.nthu.edu.tw/down/",
}


def catalogue_name(name: str) -> str:
    """The catalogue's spelling of a name. Any other name is the user's own, and stays as it is."""
    names = {plain_name(known): known for known in (*CORPORA, *ASK_FOR_TABLE, "demo", *DEMO_NAMES)}
    return (names | {"voxceleb1": "voxceleb"}).get(plain_name(name), name)
