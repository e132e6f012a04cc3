"""Where the open corpora are published, and how each host lists its files and their checksums."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass

from sertool.corpora.known.transfer import Remote


@dataclass(frozen=True)
class Listing:
    """A file that names a corpus's files."""

    remote: Remote
    parse: Callable[[bytes], list[Remote]]


def _checksum(algorithm: str, value: str) -> str:
    algorithm = algorithm.lower().replace("-", "")
    if algorithm not in hashlib.algorithms_guaranteed:
        raise ValueError(algorithm)
    return f"{algorithm}:{value.lower()}"


def _cafe_files(record: bytes) -> list[Remote]:
    """A Zenodo record. Its `links.self` has been wrong before, so the address is not taken from it."""
    url = "https://zenodo.org/record/1478765/files/CaFE_48k.zip"
    return [
        Remote(url, file["key"], int(file["size"]), _checksum(*file["checksum"].split(":")))
        for file in json.loads(record)["files"]
        if file["key"] == "CaFE_48k.zip"
    ]


def _tess_files(dataset: bytes) -> list[Remote]:
    """A Dataverse dataset. Each installation chooses its checksum algorithm; `md5` is the older field."""
    remotes = []
    for entry in json.loads(dataset)["data"]["latestVersion"]["files"]:
        file = entry["dataFile"]
        if file["filename"].lower().endswith(".wav"):
            stated = file.get("checksum") or {"type": "md5", "value": file["md5"]}
            url = f"https://borealisdata.ca/api/access/datafile/{int(file['id'])}"
            remotes.append(
                Remote(url, file["filename"], file.get("filesize"), _checksum(stated["type"], stated["value"]))
            )
    return remotes


def _cremad_files(table: bytes) -> list[Remote]:
    """TensorFlow Datasets' list of the Git LFS objects: address, size and SHA-256 on each line."""
    rows = map(str.split, table.decode().splitlines())
    return [
        Remote(url, url.rpartition("/")[2], int(size), f"sha256:{sha256}")
        for url, size, sha256 in rows
        if url.endswith(".wav")
    ]


def _file(url: str, size: int | None = None, checksum: str | None = None) -> Remote:
    return Remote(url, url.rpartition("/")[2], size, checksum)


def _github(repository: str, revision: str) -> list[Remote]:
    """GitHub builds the archive on request, so it has no fixed checksum. Unpacking checks each member's CRC."""
    return [_file(f"https://github.com/{repository}/archive/{revision}.zip")]


_SHEMO = "https://media.githubusercontent.com/media/omidmnezami/Persian-Emotional-Speech-Database-ShEMO/master"

SOURCES: dict[str, list[Remote] | Listing] = {
    "emodb": [
        _file("https://zenodo.org/record/7447302/files/emodb.zip", 39981818, "md5:9d21362dbc5676ef3ab4745d83ced0db")
    ],
    "ravdess": [
        _file(
            "https://zenodo.org/record/1188976/files/Audio_Speech_Actors_01-24.zip",
            208468073,
            "sha256:5d208e01632cc3e5242106fa2af3273e6dc5239fb8143131979ac74c4aa40657",
        )
    ],
    "cremad": Listing(
        _file(
            "https://storage.googleapis.com/tfds-data/manual_checksums/crema_d.txt",
            1339905,
            "sha256:66b5d959dcee997321baf9080c80022a6937279419446db3a9d4827d839b0abb",
        ),
        _cremad_files,
    ),
    "tess": Listing(
        Remote("https://borealisdata.ca/api/datasets/:persistentId/?persistentId=doi:10.5683/SP2/E8H2MF", "tess.json"),
        _tess_files,
    ),
    "cafe": Listing(Remote("https://zenodo.org/api/records/1478765", "cafe.json"), _cafe_files),
    "shemo": [
        _file(
            f"{_SHEMO}/female.zip", 374368830, "sha256:663d8d7dceb44adbbf87d84be3a080fb691d169fbd972f6941e6302bc39f71e6"
        ),
        _file(
            f"{_SHEMO}/male.zip", 496606401, "sha256:747670d0d918e59d5e5020cf66610242890b093d42968c467c4f02eb5e6a6b1a"
        ),
    ],
    "urdu": _github("siddiquelatif/URDU-Dataset", "refs/heads/master"),
    "emotale": _github("snehadas/EmoTale", "41e7d00f0949d4e7c8d1ae5101a344037ae056de"),
    "ased": _github("Ethio2021/ASED_V1", "30fee0345cbd37e12dd725fbe69f90522cffb046"),
    "turev": _github("Xeonen/TurEV-DB", "be9873eccbc40538acbeb5e67c718bda96763cf3"),
    "emospeech": _github("RakshakTeam/emospeech-dataset-v1", "85b1ef55e1246a10657590809bc118d6abf136d7"),
    "harper": _github("cricketclub/gridspace-stanford-harper-valley", "0bd721e877c4a85d8c13ff837e68661ea6200a98"),
    "speechocean": _github("jimbozhang/speechocean762", "613968e3b0b789fc33936fb5eba1973176ba7d11"),
    "audiomnist": _github("soerenab/AudioMNIST", "630d7dab4c040882834de6fa21baf9a60372accd"),
    "commands": _github("Picovoice/speech-to-intent-benchmark", "0b2c343223a9dd384c9d68ee34c58a10383c0596"),
}
