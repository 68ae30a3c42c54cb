"""Progress bars, and a line for each stage that ran, on standard error."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.text import Text

from probot_lib.pipeline.stage import Output

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_SECONDS_BETWEEN_LINES = 300


class Display:
    """Bars are drawn on a terminal only; in their place, a log file gets a line now and then."""

    def __init__(self, bars: Progress) -> None:
        self._bars = bars
        self._shown: dict[str, TaskID] = {}
        self._last_line = time.monotonic()

    def advance(self, name: str, news: Mapping[str, Any]) -> None:
        if name not in self._shown:
            self._shown[name] = self._bars.add_task(name, note="")
        loss = news.get("history", {}).get("val_loss")
        self._bars.update(
            self._shown[name],
            total=news.get("total"),
            completed=news.get("done"),
            advance=news.get("advance"),
            note="" if loss is None else f"validation loss {loss:.4g}",
        )
        if self._bars.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            for bar in self._bars.tasks:
                console.print(f"{bar.description:<20} at {bar.completed:,.0f} of {bar.total or 0:,.0f}")

    def finish(self, name: str, output: Output) -> None:
        if name in self._shown:
            self._bars.remove_task(self._shown.pop(name))
        if output.ran:
            console.print(Text.assemble(f"{name:<20} ran {output.seconds:6.1f} s  ", (output.reason, "dim")))


@contextmanager
def open_display() -> Iterator[Display]:
    name, note = (
        TextColumn(text, markup=False) for text in ("{task.description:<20}", "{task.fields[note]}")
    )
    columns = [name, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), note]
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden, refresh_per_second=4) as bars:
        yield Display(bars)
