"""The commands, each loaded only when it is used, and the one place where errors become exit codes."""

import errno
import gc
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from importlib.metadata import version

from cyclopts import App, Parameter

from probot_lib.errors import ProBotError
from probot_lib.pipeline.environment import NO_TELEMETRY

COMMANDS = {
    "init": "Write a commented study and simulator to start from.",
    "run": "Train, calibrate and test the models of a study or a table.",
    "predict": "Write a model's predictions for a table, or a folder of them.",
    "check": "Test whether predictions made by any tool can be trusted.",
    "profile": "Fit neural ODEs to the depth profiles of a table, and test their intervals.",
    "ui": "Serve the MLflow and Prefect pages.",
    "compare": "Print runs side by side.",
    "sweep": "Run a grid of settings, and rank them.",
    "serve": "Run a study on a schedule and on demand.",
    "reproduce": "Compute a recorded run again, and compare the numbers.",
    "cache": "List the cached stages, and remove unused ones.",
}
_QUIET = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # the logs still reach Prefect's page
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_INTERRUPTED = 130
_SECONDS_TO_STOP = 30
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

app = App(
    name="probot",
    help="Calibrated emulators and posteriors from a simulator or a table.",
    version=lambda: version("probot"),
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_int_as_exit_code_else_zero",
)
for _place, (_name, _summary) in enumerate(COMMANDS.items()):
    app.command(f"probot_lib.cli.{_name}:{_name}", name=_name, help=_summary, sort_key=_place)


def main() -> None:
    os.environ.update(NO_TELEMETRY | _QUIET | dict(os.environ))
    gc.set_threshold(200_000, 20, 20)  # the default spends a fifth of the start looking for garbage
    logging.raiseExceptions = False  # a log line that cannot be stored is not worth a traceback
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # a name may not be ASCII
    signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = _interrupt_again
    code = exit_code(sys.argv[1:])
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)  # all is closed by now, and taking the libraries apart would cost a second


def exit_code(arguments: list[str]) -> int:
    """Run a command, and tell the user what went wrong, if anything."""
    try:
        return app(arguments)
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept: run the same command to go on.", file=sys.stderr)
        return _INTERRUPTED
    except Exception as error:
        if message := _explain(error):
            print(f"Error: {message}", file=sys.stderr)
        else:
            traceback.print_exc()
        return 1


def _interrupt(*_: object) -> None:
    """Ctrl-C ends the command even if a library swallows the exception. Being cut short is always safe."""
    threading.Timer(_SECONDS_TO_STOP, os._exit, [_INTERRUPTED]).start()
    raise KeyboardInterrupt


def _interrupt_again(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a finaliser, and Ctrl-C can land in one."""
    if dropped.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(dropped)


def _explain(error: Exception) -> str | None:
    """Return what to tell the user, or None for a fault of ProBot's own."""
    if isinstance(error, ProBotError):
        return str(error)
    for cause in _causes(error):
        if getattr(cause, "errno", None) in _NO_ROOM or "disk is full" in str(cause):
            return (
                "The disk is full. Make room (`probot cache --prune`) and run again; finished work is kept."
            )
    if isinstance(error, MemoryError):
        return "Memory ran out. Use fewer rows or a smaller model; finished work is kept."
    return str(error) if isinstance(error, OSError) else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
