"""The tag that names a file's format and version, such as `sertool-store/1`."""

import sys

from sertool.errors import SertoolError

MANIFEST = "sertool-manifest/1"
STORE = "sertool-store/1"
MODEL = "sertool-model/2"
PREDICTIONS = "sertool-predictions/1"
REPORT = "sertool-report/1"


def check_format(found: object, expected: str, where: object) -> None:
    if found == expected:
        return
    family = expected.partition("/")[0]
    if str(found).startswith(family + "/"):
        raise SertoolError(f"{where}: has format {found}, but this sertool reads {expected}; upgrade sertool")
    holds = f" (it is {found})" if str(found).startswith("sertool-") else ""
    raise SertoolError(f"{where}: not a {family.replace('-', ' ')} file{holds}")


def check_row_format(row: dict, expected: str, where: object) -> None:
    """Rows may be written by hand or by `jq`, so they need no tag."""
    found = row.get("format")
    if found != expected and str(found).startswith("sertool-"):
        check_format(found, expected, where)


def made_with() -> dict[str, str]:
    """The versions of sertool and of the libraries that this process has computed with."""
    from importlib.metadata import version

    libraries = ("numpy", "torch", "sklearn", "soxr", "timm", "transformers", "opensmile")
    loaded = {name: str(getattr(sys.modules[name], "__version__", "")) for name in libraries if name in sys.modules}
    return {"sertool": version("sertool")} | loaded
