"""Manual pages, in roff."""

from collections.abc import Iterator

from docs.scripts.pages.commands import Command
from sertool.methods.catalogue import METHODS
from sertool.methods.recipe import make_recipe
from sertool.methods.settings import describe

_ENVIRONMENT = {
    "SERTOOL_CACHE": "Where corpora and finished sweep runs are kept.",
    "SERTOOL_MIRROR": "An address to download corpora from, in place of their own.",
    "HF_HOME": "Where encoders are kept.",
}


def pages(root: Command, subcommands: list[Command]) -> dict[str, str]:
    listing = _section("COMMANDS", {f"sertool-{command.name}(1)": command.summary for command in subcommands})
    written = {
        "sertool.1": _page("sertool", "sertool COMMAND", root, [*listing, *_section("ENVIRONMENT", _ENVIRONMENT)])
    }
    for command in subcommands:
        extra = list(_methods()) if command.name == "train" else []
        name = f"sertool-{command.name}"
        written[f"{name}.1"] = _page(name, f"sertool {command.name}", command, extra)
    return written


def _text(words: str) -> str:
    escaped = words.replace("\\", r"\e").replace("-", r"\-").replace("`", "'")
    return "\\&" + escaped if escaped[:1] in ".'" else escaped


def _section(title: str, entries: dict[str, str], level: str = ".SH") -> Iterator[str]:
    yield f"{level} {title}"
    for term, meaning in entries.items():
        yield from (".TP", rf"\fB{_text(term)}\fR", _text(meaning))


def _methods() -> Iterator[str]:
    yield from _section("METHODS", {name: method.summary for name, method in METHODS.items()})
    yield from (".SH SETTINGS", _text("For --set. mldg, selfreg and rsc also take erm's. These are the defaults for"))
    yield _text("the linear backbone; `sertool info METHOD --backbone NAME` shows another's.")
    shared = describe(make_recipe("erm").settings)
    for name in METHODS:
        own = [entry for entry in describe(make_recipe(name).settings) if name == "erm" or entry not in shared]
        yield from _section(name, {f"{key}={value}": meaning for key, value, meaning in own}, ".SS")


def _page(name: str, usage: str, command: Command, extra: list[str]) -> str:
    argument = {command.argument.value: command.argument.help} if command.argument else {}
    options = {f"{', '.join(option.flags)} {option.value}".strip(): option.help for option in command.options}
    lines = [f".TH {name.upper()} 1", ".SH NAME", _text(f"{name} - {command.summary.rstrip('.')}"), ".SH SYNOPSIS"]
    lines += [_text(" ".join([usage, "[OPTIONS]", *(f"[{value}]" for value in argument)])), ".SH DESCRIPTION"]
    lines += ["\n.PP\n".join(map(_text, [command.summary, *command.paragraphs]))]
    lines += [*_section("OPTIONS", argument | options), *extra]
    lines += [".SH EXAMPLES", ".nf", *map(_text, command.examples), ".fi"]
    lines += [".SH EXIT STATUS", "0 for success, 1 for bad data or a failed job, 2 for bad usage."]
    return "\n".join(lines + ([] if name == "sertool" else [".SH SEE ALSO", "sertool(1)"])) + "\n"
