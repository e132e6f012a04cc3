"""The command definitions as plain data, for the manual pages and the completions."""

import inspect
from dataclasses import dataclass
from typing import Any

import typer

from sertool.cli.main import build_app
from sertool.corpora.catalogue import CORPORA
from sertool.device import PRECISIONS
from sertool.experiments.protocols import PROTOCOLS
from sertool.features.catalogue import KINDS, PRESETS
from sertool.methods.catalogue import METHODS
from sertool.methods.neural_settings import BACKBONE_DEFAULTS, BACKBONES, SPEAKER_BACKBONE
from sertool.methods.recipe import NORMALIZATIONS
from sertool.scoring.metrics import METRICS
from sertool.steps.report import FIGURE_FORMATS, FORMATS

_PATHS = ("FILE", "DIR", "PATH", "STORE", "MODEL", "BACKBONE", "FROM", "MANIFEST", "AUDIO", "PREDICTIONS")
# Words to offer, by option or by command and option. "" stands for a command's arguments.
_WORDS: dict[str, Any] = {
    "--method": METHODS,
    "--target": CORPORA,
    "--backbone": BACKBONE_DEFAULTS,
    "--normalize": NORMALIZATIONS,
    "--protocol": PROTOCOLS,
    "--features": [kind for kind in KINDS if ":" not in kind],
    "--device": ("auto", "cpu", "cuda"),
    "--precision": PRECISIONS,
    "--preset": ("thesis",),
    "--format": FORMATS,
    "--figure-format": FIGURE_FORMATS,
    "--metric": METRICS,
    "featurize --preset": PRESETS,
    "pretrain --backbone": (*BACKBONES["logmel"], SPEAKER_BACKBONE),
    "fetch ": (*CORPORA, "demo"),
}


@dataclass(frozen=True)
class Parameter:
    flags: tuple[str, ...]  # empty for an argument
    value: str  # the placeholder; empty for a switch
    help: str
    words: tuple[str, ...]

    @property
    def takes_path(self) -> bool:
        return any(word in self.value for word in _PATHS)


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    paragraphs: list[str]
    examples: list[str]
    options: list[Parameter]
    argument: Parameter | None


def commands() -> tuple[Command, list[Command]]:
    """`sertool` itself, and its subcommands."""
    group: Any = typer.main.get_command(build_app())
    return _describe("sertool", group), [_describe(name, command) for name, command in group.commands.items()]


def _describe(name: str, command: Any) -> Command:
    prose, _, examples = inspect.cleandoc(command.help).partition("\b")
    summary, *paragraphs = (" ".join(paragraph.split()) for paragraph in prose.strip().split("\n\n"))
    parameters = [_parameter(name, parameter) for parameter in command.params]
    options = [*(entry for entry in parameters if entry.flags), Parameter(("--help", "-h"), "", "Show the help.", ())]
    argument = next((entry for entry in parameters if not entry.flags), None)
    return Command(
        name, summary, paragraphs, [line[2:] for line in examples.strip().splitlines()[1:]], options, argument
    )


def _parameter(command: str, parameter: Any) -> Parameter:
    flags = tuple(flag for flag in (*parameter.opts, *parameter.secondary_opts) if flag.startswith("-"))
    first, switch = flags[0] if flags else "", getattr(parameter, "is_flag", False)
    value = "" if switch else (parameter.metavar or "VALUE") + "..." * (parameter.nargs == -1)
    note = " Required." if parameter.required else ""
    if not switch and parameter.default not in (None, ()) and not parameter.required:
        note = f" Default: {parameter.default}."
    return Parameter(
        flags, value, parameter.help + note, tuple(_WORDS.get(f"{command} {first}", _WORDS.get(first, ())))
    )
