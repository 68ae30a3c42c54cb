"""Progress bars, and a line for each stage that ran, on standard error."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.text import Text

from probot_lib.pipeline.stage import Output

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Display:
    """Bars are drawn on a terminal only; a log file gets just the lines."""

    def __init__(self, bars: Progress) -> None:
        self._bars = bars
        self._shown: dict[str, TaskID] = {}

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
