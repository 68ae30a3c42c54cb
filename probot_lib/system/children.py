"""Child processes that never outlive their parent, even one that dies by kill -9.

A child's standard input is a pipe that only the parent holds open. The operating system closes it when the
parent ends, and the child takes that as its order to go.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any


def start_child(module: str, *arguments: object, **options: Any) -> subprocess.Popen[bytes]:
    """Run a module that calls `exit_with_parent`. It gets its own session, so Ctrl-C passes it by."""
    # -P keeps the user's own files, such as a random.py, from shadowing libraries.
    command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **options)


def exit_with_parent(how: signal.Signals = signal.SIGKILL) -> None:
    """In a child: signal this process, and all that it started, once the parent is gone."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        while os.read(lifeline, 1024):
            pass
        os.killpg(0, how)

    threading.Thread(target=watch, daemon=True).start()


def stop_child(child: subprocess.Popen[bytes], grace: float = 0) -> None:
    """End a child and all that it started, after giving it `grace` seconds to go by itself."""
    if child.stdin:
        child.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        child.wait(grace)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
