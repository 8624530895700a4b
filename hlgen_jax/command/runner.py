"""Parses a command line, sets up logging, and turns an error into one line and an exit status."""

import atexit
import gc
import io
import logging
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from hlgen_jax.command.options import expand_option_groups
from hlgen_jax.core.command_mode import COMMAND_MODE
from hlgen_jax.core.errors import UserError, describe_cause, find_connection_error, format_error


class _StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, since a progress bar replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}.get(record.levelno, "")
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


class _StrictCommand(TyperCommand):
    """Rejects a single-valued option that is given twice, where Typer would use the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(parameters).items():
            is_switch = getattr(parameter, "is_flag", False) and not parameter.secondary_opts
            if count > 1 and not (parameter.multiple or is_switch):
                name = parameter.opts[0]
                raise UserError(
                    f"{name} is given {count} times, but takes one value: give it once."
                )
        return super().parse_args(ctx, args)


def _configure_logging() -> None:
    """Log this package at INFO and other libraries at WARNING, except a failed save's tracebacks.

    Orbax logs those through absl and asyncio, and raises the same error, which becomes one line.
    """
    handler = _StderrHandler()
    handler.addFilter(lambda record: record.name not in ("absl", "asyncio"))
    logging.basicConfig(handlers=[handler])
    log = logging.getLogger("hlgen_jax")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)

    def handle_unraisable(failure: Any) -> None:
        if str(failure.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(failure)

    sys.unraisablehook = handle_unraisable
    warnings.filterwarnings("ignore", "coroutine .* was never awaited")  # The save's other tasks.


def _expand_overrides(arguments: list[str]) -> list[str]:
    """Let one `--set` take several assignments, as in `--set a.b=1 c.d=2`."""
    expanded: list[str] = []
    for argument in arguments:
        if expanded[-2:-1] == ["--set"] and "=" in argument and not argument.startswith("-"):
            expanded.append("--set")
        expanded.append(argument)
    return expanded


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print("hlgen", version("hlgen-jax"))
        raise typer.Exit


def _accept_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Train headline models and write headlines."""


def _build_app(commands: Sequence[Callable[..., None]], arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    if len(commands) > 1:
        app.callback()(_accept_global_options)
    for command in commands:
        name = command.__name__.replace("_", "-")
        # Expansion imports the configs, which `hlgen --help` does not need for listing a command.
        may_run = len(commands) == 1 or name in arguments
        callback = expand_option_groups(command) if may_run else lambda: None
        app.command(name, cls=_StrictCommand, help=command.__doc__)(callback)
    return app


def run_command(*commands: Callable[..., None], arguments: list[str] | None = None) -> None:
    """Run one command, or select among several by the first argument. Always exits."""
    _configure_logging()
    # JAX's modules create very many objects. Collecting during import, and at exit, frees nothing.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a headline's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = _expand_overrides(sys.argv[1:] if arguments is None else arguments)
    if not arguments and len(commands) > 1:
        arguments = ["--help"]
    COMMAND_MODE.set()
    try:
        sys.exit(_build_app(commands, arguments)(arguments, standalone_mode=False) or 0)
    except typer.TyperException as error:
        _exit_with_error(2, f"{error.format_message()} See --help.")
    except Exception as error:
        # 1 means partial success and 2 a user error. A launcher retries neither.
        if connection_error := find_connection_error(error):
            cause = describe_cause(connection_error)
            _exit_with_error(75, f"A connection failed ({cause}): run the command again.")
        if isinstance(error, UserError | OSError):
            _exit_with_error(2, format_error(error))
        traceback.print_exc()
        sys.exit(70)
    finally:
        COMMAND_MODE.clear()


def _exit_with_error(status: int, message: str) -> NoReturn:
    print("Error:", *message.split(), file=sys.stderr)
    sys.exit(status)
