"""Devices and threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from probot_lib.errors import ProBotError

_lock = threading.Lock()
_thread_counts: list[int] = []  # one entry for each training under way; the first is the user's setting


def choose_device(name: str) -> torch.device:
    """The name "auto" means CUDA where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (index or "0").isdigit()):
        raise ProBotError(f"Unknown device {name!r}. Choose from 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise ProBotError(f"PyTorch finds no device {name!r}. Use 'cpu', or install a CUDA build of PyTorch.")
    return torch.device(name)


@contextmanager
def one_quick_thread() -> Iterator[None]:
    """Use one core and flush denormals, then put both back.

    Small networks gain more from running side by side than from threads of their own, and the
    numbers then do not depend on how many cores there are.
    """
    flushed = bool(torch.tensor(1e-30) * 1e-10 == 0)
    with _lock:
        own = torch.get_num_threads()
        _thread_counts.append(_thread_counts[0] if _thread_counts else own)
        torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushed)
        with _lock:
            torch.set_num_threads(_thread_counts.pop())
