"""Sizes past which ProBot refuses at once instead of running out of memory later."""

import shutil
from pathlib import Path

import psutil

from probot_lib.errors import ProBotError

MAX_INPUTS = 10_000
MAX_TARGETS = 2_000
MAX_CATEGORIES = 1_000
MAX_COMPONENTS = 256
MAX_MEMBERS = 100
MAX_WIDTH = 8_192
MAX_DRAWS = 10_000_000


def check_limit(count: int, limit: int, what: str) -> None:
    """Refuse a count that is past its limit."""
    if count > limit:
        raise ProBotError(f"{count:,} {what} is past the limit of {limit:,}. Use fewer.")


def check_memory(size: float, what: str, remedy: str) -> None:
    """Refuse work that needs more bytes than are free."""
    if size > (free := psutil.virtual_memory().available):
        raise ProBotError(
            f"{what} would need {size / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB is free. {remedy}"
        )


def check_disk(size: float, output: Path, remedy: str) -> None:
    """Refuse an output that needs more bytes than its disk has free."""
    folder = next(parent for parent in output.resolve().parents if parent.exists())
    if size > (free := shutil.disk_usage(folder).free):
        raise ProBotError(
            f"The output would take about {size / 1e9:,.1f} GB, but {folder} has {free / 1e9:,.1f} GB free. "
            f"{remedy}"
        )
