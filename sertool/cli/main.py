"""The `sertool` command: its subcommands, and how a failure or a signal ends it."""

import os
import signal
import sys
from importlib import import_module

import typer

from sertool.cli.tuning import tune_process
from sertool.errors import SertoolError
from sertool.phrases import screenful

COMMANDS = (
    "predict",
    "label",
    "adapt",
    "export",
    "fetch",
    "augment",
    "featurize",
    "pretrain",
    "train",
    "eval",
    "sweep",
    "report",
    "info",
)


def _root() -> None:
    """Speech emotion recognition that holds up on corpora and languages it never trained on.

    Each command writes its result, or the path of it, on stdout, where the next one looks for its input.
    `sertool --version` shows the version.

    \b
    Examples:
      sertool predict call.m4a
      sertool fetch demo | sertool featurize --features stats -o demo.h5 \\
        | sertool train --target demo-c -o demo.safetensors \\
        | sertool eval demo.h5 | sertool report
    """
    tune_process()


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
    app.callback(context_settings={"help_option_names": ["-h", "--help"]})(_root)
    for name in names:
        app.command(name)(import_module(f"sertool.cli.{name}").command)
    return app


def _fail(message: str, status: int) -> int:
    for line in screenful(message.splitlines()):
        print(f"sertool: error: {line}", file=sys.stderr)
    return status


def _run() -> int:
    named = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        return build_app(named or COMMANDS)(prog_name="sertool")
    except SystemExit as ending:
        return int(ending.code or 0)
    except SertoolError as error:
        return _fail(str(error), error.exit_status)
    except OSError as error:
        cause = error.strerror or str(error)
        return _fail(f"{os.fsdecode(error.filename)}: {cause}" if error.filename else cause, 1)
    except ModuleNotFoundError as error:
        return _fail(f"this command needs {error.name}; run `pip install .` in sertool's clone for everything", 1)
    except MemoryError:
        return _fail("out of memory", 1)
    except RuntimeError as error:
        if not isinstance(error, getattr(sys.modules.get("torch"), "OutOfMemoryError", ())):
            raise
        return _fail("out of memory on the GPU; try --device cpu, or a smaller --set batch=", 1)


def main() -> None:
    if sys.argv[1:] == ["--version"]:  # as an option it would load typer's validators for every --help
        from importlib.metadata import version

        return print("sertool", version("sertool"))
    # An exception, unlike the default action, lets unfinished outputs be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    status = _run()
    # Freeing torch's objects is slow, and by now every output is closed and every write to stdout flushed.
    # A thread that still waits on stdin would make Python's own exit fail.
    exits_early = "torch" in sys.modules or "sertool.inference.pipeline" in sys.modules
    # multiprocessing removes its semaphores and its socket in an exit handler.
    if exits_early and "sertool.process_pool" not in sys.modules:
        os._exit(status)
    sys.exit(status)
