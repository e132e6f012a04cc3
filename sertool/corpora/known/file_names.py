"""What each corpus's file names say. Letter codes clash between corpora, so each has its own table."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sertool.formats.field_values import GENDERS


class Take(NamedTuple):
    key: str  # the same for every copy of a recording, whatever its folder, format or spelling
    speaker: str | None
    label: str | None = None
    emotion: str | None = None
    gender: str | None = None
    language: str | None = None


Grammar = Callable[[Path], Take | None]


def _codes(pairs: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in pairs.split())


_RAVDESS = _codes("01=neutral 02=calm 03=happiness 04=sadness 05=anger 06=fear 07=disgust 08=surprise")
_EMODB = _codes("W=anger L=boredom E=disgust A=fear F=happiness T=sadness N=neutral")
_CREMAD = _codes("ANG=anger DIS=disgust FEA=fear HAP=happiness NEU=neutral SAD=sadness")
_TESS = _codes("angry=anger disgust=disgust fear=fear happy=happiness neutral=neutral ps=surprise sad=sadness")
_CAFE = _codes("C=anger D=disgust J=happiness N=neutral P=fear S=surprise T=sadness")
_SHEMO = _codes("A=anger F=fear H=happiness N=neutral S=sadness W=surprise")
_URDU = _codes("A=anger H=happiness N=neutral S=sadness")
_AESDD = _codes("a=anger d=disgust f=fear h=happiness s=sadness")
_EMOVO = _codes("dis=disgust gio=happiness neu=neutral pau=fear rab=anger sor=surprise tri=sadness")
_SAVEE = _codes("a=anger d=disgust f=fear h=happiness n=neutral sa=sadness su=surprise")
_EMOFILM = _codes("ans=fear dis=contempt gio=happiness rab=anger tri=sadness")
EMOTALE = _codes("A=anger B=boredom H=happiness N=neutral S=sadness")
_ASED = _codes("a5=anger f2=fear h3=happiness n1=neutral s4=sadness")
_TUREV = _codes("kz=angry sk=calm mt=happy hl=sad")
_BANGLASER = _codes("01=happiness 02=sadness 03=anger 04=surprise 05=neutral")
_INDOWAVE = _codes("01=neutral 02=happiness 03=surprise 04=disgust 05=disappointment")
_CALM_IS_NEUTRAL = _codes("angry=anger calm=neutral fearful=fear happy=happiness sad=sadness")
_ASED_MISMARKED_WOMEN = ("09", "15", "21", "23", "25")  # one file of each says male
_EMOSPEECH_UNKNOWN_USER = "d14a028c"
# From the corpus's VideoDemographics.csv, which most copies lack.
_CREMAD_WOMEN = {2, 3, 4, 6, 7, 8, 9, 10, 12, 13, 18, 20, 21, 24, 25, 28, 29, 30, 37, 43, 46, 47, 49, 52, 53, 54, 55}
_CREMAD_WOMEN |= {56, 58, 60, 61, 63, 72, 73, 74, 75, 76, 78, 79, 82, 84, 89, 91}


def _odd_is_male(number: str) -> str:
    return "male" if int(number) % 2 else "female"


def ravdess(path: Path) -> Take | None:
    """Speech only: the song and video files have other first fields."""
    if not (name := re.fullmatch(r"03-01-(0[1-8])-0[12]-0[12]-0[12]-(\d\d)", path.stem)):
        return None
    return Take(name[0], name[2], name[1], _RAVDESS[name[1]], _odd_is_male(name[2]))


def emodb(path: Path) -> Take | None:
    if not (name := re.fullmatch(r"(\d\d)([ab]\d\d)([wleaftn])([a-z])", path.stem.lower())):
        return None
    speaker, text, code = name[1], name[2], name[3].upper()
    gender = "male" if speaker in ("03", "10", "11", "12", "15") else "female"
    return Take(f"{speaker}{text}{code}{name[4]}", speaker, code, _EMODB[code], gender)


def cremad(path: Path) -> Take | None:
    if not (name := re.fullmatch(r"(\d{4})_([A-Z]{3})_(ANG|DIS|FEA|HAP|NEU|SAD)_(LO|MD|HI|XX?)", path.stem.upper())):
        return None
    key = name[0] + "X" if name[4] == "X" else name[0]  # older copies misname one clip
    return Take(key, name[1], name[3], _CREMAD[name[3]], "female" if int(name[1]) - 1000 in _CREMAD_WOMEN else "male")


def tess(path: Path) -> Take | None:
    if not (name := re.fullmatch(rf"(oaf|yaf|oa)_([a-z]+)_({'|'.join(_TESS)})", path.stem.lower())):
        return None
    speaker = "YAF" if name[1] == "yaf" else "OAF"  # one clip says OA
    return Take(f"{speaker}_{name[2]}_{name[3]}", speaker, name[3], _TESS[name[3]], "female")


def cafe(path: Path) -> Take | None:
    if not (name := re.fullmatch(r"(\d\d)-([CDJNPST])-[12]-[1-6]", path.stem.upper())):
        return None
    return Take(name[0], name[1], name[2], _CAFE[name[2]], _odd_is_male(name[1]))


def shemo(path: Path) -> Take | None:
    if not (name := re.fullmatch(r"(([FM])\d\d)([AFHNSW])\d{2,}", path.stem.upper())):
        return None
    return Take(name[0], name[1], name[3], _SHEMO[name[3]], GENDERS[name[2].lower()])


def urdu(path: Path) -> Take | None:
    if not (name := re.fullmatch(r"(S([MF])\d+)_F\d+_([AHNS])\d+", path.stem.upper())):
        return None
    return Take(name[0], name[1], name[3], _URDU[name[3]], GENDERS[name[2].lower()])


def aesdd(path: Path) -> Take | None:
    if not (name := re.fullmatch(r"([adfhs])(\d\d) \(0?(\d+)\)([a-z]?)", path.stem.lower())):
        return None
    return Take(f"{name[1]}{name[2]} ({name[3]}){name[4]}", name[3], name[1], _AESDD[name[1]])


def emovo(path: Path) -> Take | None:
    pattern = rf"({'|'.join(_EMOVO)})-(([fm])[1-3])-(b[1-3]|l[1-4]|n[1-5]|d[12])"
    if not (name := re.fullmatch(pattern, path.stem.lower())):
        return None
    return Take(name[0], name[2], name[1], _EMOVO[name[1]], GENDERS[name[3]])


def savee(path: Path) -> Take | None:
    """The official names repeat from speaker to speaker, who is then the folder."""
    if not (name := re.fullmatch(r"(?:(dc|je|jk|kl)_?)?(sa|su|a|d|f|h|n)(\d\d)", path.stem.lower())):
        return None
    speaker = (name[1] or path.parent.name).upper()
    if speaker not in ("DC", "JE", "JK", "KL"):
        return None
    return Take(f"{speaker}_{name[2]}{name[3]}", speaker, name[2], _SAVEE[name[2]], "male")


def iemocap(path: Path) -> Take | None:
    """The first F or M says who wore the motion markers. The last says who speaks."""
    if not (name := re.fullmatch(r"(Ses0[1-5])[FM]_(?:impro\d\d[ab]?|script\d\d_\db?)_([FM])\d{3}", path.stem)):
        return None
    return Take(name[0], name[1] + name[2], gender=GENDERS[name[2].lower()])


def emofilm(path: Path) -> Take | None:
    stem = path.stem.lower().removesuffix("_16k")
    if not (name := re.fullmatch(r"([fm])_(ans|dis|gio|rab|tri)\d{3}[a-z](en|es|it)", stem)):
        return None
    return Take(name[0], None, name[2], _EMOFILM[name[2]], GENDERS[name[1]], name[3])


def emotale(path: Path) -> Take | None:
    if not (name := re.fullmatch(r"(DK|EN)_(\d{3})_([ABHNS])_\d", path.stem.upper())):
        return None
    return Take(name[0], name[2], name[3], EMOTALE[name[3]], language="da" if name[1] == "DK" else "en")


def ased(path: Path) -> Take | None:
    if not (name := re.fullmatch(rf"({'|'.join(_ASED)})-\d\d-\d\d-0([12])-(\d\d)", path.stem.lower())):
        return None
    gender = "female" if name[2] == "1" or name[3] in _ASED_MISMARKED_WOMEN else "male"
    return Take(name[0], name[3], name[1][0], _ASED[name[1]], gender)


def turev(path: Path) -> Take | None:
    if not (name := re.fullmatch(rf"(\d{{4}})_({'|'.join(_TUREV)})_[a-z]+\d?", path.stem.lower())):
        return None
    return Take(name[0], name[1], _TUREV[name[2]], _CALM_IS_NEUTRAL[_TUREV[name[2]]])


def emospeech(path: Path) -> Take | None:
    """Only spoken words, by a known user, with an emotion."""
    name = re.fullmatch(r"([a-z]+)-[^-]+-(angry|calm|fearful|happy)-[^-]*-([0-9a-f]{8})[0-9a-f]{48}", path.stem.lower())
    if not name or name[1] == "background" or name[3] == _EMOSPEECH_UNKNOWN_USER:
        return None
    language = {"bacho": "hi", "unknown": None}.get(name[1], "en")
    return Take(name[0][: name.end(3)], name[3], name[2], _CALM_IS_NEUTRAL[name[2]], language=language)


def voxceleb(path: Path) -> Take | None:
    if not (name := re.fullmatch(r"(id\d{5})/[^/]+/\d{5}", "/".join((*path.parts[-3:-1], path.stem)))):
        return None
    return Take(name[0], name[1])


def parse_banglaser(path: Path) -> Take | None:
    """The fields are RAVDESS's, but the emotion codes differ."""
    if not (name := re.fullmatch(r"0[13]-01-(0[1-5])-0[12]-0[1-3]-0[1-3]-(\d\d)", path.stem)):
        return None
    return Take(name[0], name[2], name[1], _BANGLASER[name[1]])


def parse_indowave(path: Path) -> Take | None:
    if not (name := re.fullmatch(r"(\d\d)-(0[1-5])-0[12]-0[1-3]", path.stem)):
        return None
    return Take(name[0], name[1], name[2], _INDOWAVE[name[2]])


def parse_harper(path: Path) -> Take | None:
    """One side of a call. Its speaker and turns are in JSON files."""
    name = re.fullmatch(r"(agent|caller)/[0-9a-f]{16}", f"{path.parent.name}/{path.stem}")
    return Take(name[0], None) if name else None


def parse_speechocean(path: Path) -> Take | None:
    name = re.fullmatch(r"\d(\d{4})\d{4}", path.stem)
    return Take(name[0], name[1]) if name else None


def parse_librispeech(path: Path) -> Take | None:
    name = re.fullmatch(r"(\d{2,4})-\d{2,6}-\d{4}", path.stem)
    return Take(name[0], name[1]) if name else None


def parse_audiomnist(path: Path) -> Take | None:
    name = re.fullmatch(r"\d_(\d\d)_\d\d?", path.stem)
    return Take(name[0], name[1]) if name else None


def parse_commands(path: Path) -> Take | None:
    """Many recorders name files by UUID, so the parent directory must match too."""
    name = re.fullmatch(r"clean/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", f"{path.parent.name}/{path.stem}")
    return Take(name[1], None) if name else None
