"""Text tables: reading those that people save, and printing our own."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from ..common.paths import read_text


class TableLine(NamedTuple):
    path: Path
    number: int
    cells: list[str]
    decimal_comma: bool

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.path}, line {self.number}: {problem}")


def read_table(path: Path) -> list[TableLine]:
    return list(table_lines(path))


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError:
        read_text(path)  # raises, and names the line


def table_lines(path: Path) -> Iterator[TableLine]:
    """The lines that have values, split at semicolons, tabs, commas or else spaces. `#` starts a comment line."""
    for number, text in enumerate(_lines(path), 1):
        text = text.strip()
        delimiter = next((mark for mark in ";\t," if mark in text), " ")
        try:
            cells = [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])]
        except csv.Error as error:
            raise ValueError(f"{path}, line {number}: this is not a row of a table ({error}).") from None
        while cells and not cells[-1]:
            cells.pop()
        if cells and not text.startswith("#"):
            yield TableLine(path, number, cells, delimiter == ";")


def to_number(line: TableLine, column: int) -> float:
    cell = line.cells[column]
    try:
        value = float(cell.replace(",", ".") if line.decimal_comma else cell)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise line.error(f"value {column + 1} is '{cell[:40]}', but must be a plain number, such as 1234.5.")
    return value


def as_text(cell: str) -> str:
    """A CSV cell that a spreadsheet shows, and doesn't run as a formula, wherever it splits the line."""
    return re.sub(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@])|^(?=[\t\r])""", "'", cell)


def csv_writer(file: TextIO) -> Callable[[Iterable[object]], object]:
    """Writes a row, with text as text and times to the millisecond."""
    writer = csv.writer(file, lineterminator="\n")
    return lambda row: writer.writerow(
        as_text(cell) if isinstance(cell, str) else f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row
    )


def ascii_table(header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """The first `left` columns are text, aligned left; the others are figures."""
    from rich import box, console, table, text

    made = table.Table(
        box=box.Box("    \n    \n -  \n" + "    \n" * 5, ascii=True),
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    for place, title in enumerate(header):
        made.add_column(text.Text(title), justify="left" if place < left else "right")
    for row in rows:
        made.add_row(*map(text.Text, row))
    lines = console.Console(width=10_000).render_lines(made, pad=False)
    return "\n".join("".join(part.text for part in line).rstrip() for line in lines)
