"""The entry point. A command's module imports its engine only when it runs, so that `--help` is quick."""

import importlib
import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import gpukit
from gpukit._errors import is_card_full
from gpukit._process import own_process

_COMMANDS = (
    *("init", "devices", "index", "map", "call", "genotype", "snv", "coverage", "windows"),
    *("align", "search", "makedb", "fold", "scan", "pool"),
)


def application(commands: Sequence[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # in 80 columns, rich's tables cut off the names of options
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_common)
    for name in commands:
        module = importlib.import_module(f"gpukit.cli.{name}")
        if name == "pool":
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.run)
    return app


def __getattr__(name: str) -> typer.Typer:
    """`app` has every command, and is made only when it is asked for."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return application()


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gpukit {gpukit.__version__}")
        raise typer.Exit


def _common(
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Say which processor does each step.")] = False,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Structural variants, coverage, alignment and RNA folding, on the GPU or the CPU with the same results."""
    logging.basicConfig(format="gpukit: %(message)s")
    logging.getLogger("gpukit").setLevel(logging.INFO if verbose else logging.WARNING)


def main() -> None:
    named = [word for word in sys.argv[1:2] if word in _COMMANDS]  # loading the others would delay its start
    try:
        with own_process():
            application(named or _COMMANDS)(prog_name="gpukit")
    except (gpukit.GpukitError, OSError) as error:
        sys.exit(f"gpukit: error: {error}")
    except (MemoryError, RuntimeError) as error:
        if is_card_full(error):
            sys.exit("gpukit: error: the GPU is out of memory. End other work on it, or give `--device cpu`.")
        if not isinstance(error, MemoryError):
            raise
        sys.exit("gpukit: error: out of memory. Allow this command more, or give it fewer `--threads`.")
