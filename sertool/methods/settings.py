"""Typed settings: how one is declared, and how `--set name=value` is checked against it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import Field, field, fields, replace
from typing import Any, Literal, get_args, get_origin

from sertool.errors import UsageError, unknown_name

_SWITCH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def setting(default: Any, about: str, *, least: float = 0, most: float = math.inf) -> Any:
    """Declare a dataclass field. Its annotation is bool, int, float or a Literal of words."""
    return field(default=default, metadata={"about": about, "least": least, "most": most})


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    values = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"{assignment!r}: expected name=value")
        values[name.strip().replace("-", "_")] = value.strip()
    return values


def override[Settings: Any](settings: Settings, values: Mapping[str, object]) -> Settings:
    declared = {entry.name: entry for entry in fields(settings)}
    for name in values:
        if name not in declared:
            raise unknown_name("setting", name, declared)
    return replace(settings, **{name: _convert(declared[name], str(value).lower()) for name, value in values.items()})


def _convert(entry: Field[Any], text: str) -> object:
    if get_origin(entry.type) is Literal:
        if text not in get_args(entry.type):
            raise unknown_name(entry.name, text, get_args(entry.type))
        return text
    if entry.type is bool:
        if text not in _SWITCH:
            raise UsageError(f"{entry.name}={text}: expected true or false")
        return _SWITCH[text]
    least, most = entry.metadata["least"], entry.metadata["most"]
    try:
        number = int(text) if entry.type is int else float(text)
    except ValueError:
        number = math.nan
    if not least <= number <= most or number == math.inf:
        kind = "a whole number" if entry.type is int else "a number"
        span = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise UsageError(f"{entry.name}={text}: expected {kind} {span}")
    return number


def describe(settings: Any) -> list[tuple[str, str, str]]:
    """(name, value, meaning) for each setting, for help and manual pages."""
    described = []
    for entry in fields(settings):
        choices = f" ({', '.join(get_args(entry.type))})" if get_origin(entry.type) is Literal else ""
        value = getattr(settings, entry.name)
        described.append((entry.name, str(value).lower(), entry.metadata["about"] + choices))
    return described
