"""Completion scripts. They hold every word themselves, so pressing Tab never starts Python."""

import re
from shlex import quote

from docs.scripts.pages.commands import Command, Parameter

_NOTICE = "# Generated from the command definitions by `make pages`."


def scripts(commands: list[Command]) -> dict[str, str]:
    return {"sertool.bash": _bash(commands), "_sertool": _zsh(commands), "sertool.fish": _fish(commands)}


def _brief(text: str) -> str:
    return re.sub(r"[][`'\\]", "", re.split(r"\. |; ", text)[0].rstrip("."))


def _bash(commands: list[Command]) -> str:
    def words(parameter: Parameter | None) -> str:
        return quote(" ".join(parameter.words if parameter else ()))

    lines = [
        _NOTICE,
        "_sertool() {",
        "  local current=${COMP_WORDS[COMP_CWORD]} words",
        "  if ((COMP_CWORD == 1)); then",
    ]
    lines += [f"    words='{' '.join(command.name for command in commands)} --help --version'", "  else"]
    lines += ['    case "${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD - 1]} $current" in']
    for command in commands:
        for option in (option for option in command.options if option.value):
            patterns = " | ".join(f"'{command.name} {flag} '*" for flag in option.flags)
            lines.append(f"      {patterns}) words={words(option)} ;;")
        flags = " ".join(flag for option in command.options for flag in option.flags if flag.startswith("--"))
        lines.append(f"      '{command.name} '*' -'*) words='{flags}' ;;")
        lines.append(f"      '{command.name} '*) words={words(command.argument)} ;;")
    lines += ["    esac", "  fi", '  COMPREPLY=($(compgen -W "$words" -- "$current"))', "}"]
    return "\n".join([*lines, "complete -o default -F _sertool sertool", ""])


def _zsh(commands: list[Command]) -> str:
    def action(parameter: Parameter) -> str:
        return f"({' '.join(parameter.words)})" if parameter.words else "_files" if parameter.takes_path else " "

    lines = ["#compdef sertool", _NOTICE, "if ((CURRENT == 2)); then", "  local -a names=("]
    lines += [f"    {quote(f'{command.name}:{_brief(command.summary)}')}" for command in commands]
    lines += ["  )", "  _describe command names", "  return", "fi", "shift words", "((CURRENT--))", "case $words[1] in"]
    for command in commands:
        specs = [
            f"*{flag}[{_brief(option.help)}]" + (f":{option.value}:{action(option)}" if option.value else "")
            for option in command.options
            for flag in option.flags
        ]
        specs += [f"*:{command.argument.value}:{action(command.argument)}"] if command.argument else []
        lines.append(" \\\n    ".join([f"  {command.name}) _arguments", *map(quote, specs)]) + " ;;")
    return "\n".join([*lines, "esac", ""])


def _fish(commands: list[Command]) -> str:
    lines = [_NOTICE]
    for command in commands:
        lines.append(
            f"complete -c sertool -n __fish_use_subcommand -f -a {command.name} -d '{_brief(command.summary)}'"
        )
        start = f"complete -c sertool -n '__fish_seen_subcommand_from {command.name}'"
        if command.argument and command.argument.words:
            lines.append(f"{start} -f -a '{' '.join(command.argument.words)}'")
        for option in command.options:
            flags = " ".join(f"-l {flag[2:]}" if flag.startswith("--") else f"-s {flag[1:]}" for flag in option.flags)
            value = " -r" if option.takes_path else f" -x -a '{' '.join(option.words)}'" if option.value else ""
            lines.append(f"{start} {flags}{value} -d '{_brief(option.help)}'")
    return "\n".join([*lines, ""])
