"""Reading a user's palette: a CSV file, a GIMP palette or a list of hex codes."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from inkmill.errors import InkmillError
from inkmill.labels.colour_maps import Colours

MAX_BYTES = 2**20
MAX_COLOURS = 256

type Rgb = tuple[int, ...]
type Row = tuple[int, list[str]]  # A line's number and its cells.

_MARKED = re.compile(r"(?:#|0x)([0-9a-f]{6}|[0-9a-f]{3})|#([0-9a-f]{6})ff")
_BARE = re.compile(r"[0-9a-f]{6}")
_BOTCHED = re.compile(r"#[0-9a-z]{3,}")
_NUMBER = re.compile(r"[-+]?[0-9]+(?:[.,][0-9]+)?")
_COMMENT = re.compile(r"\s*(?:#(?:\s|#|$)|//|;(?![;#]))")
_HEX_TITLE = re.compile(r"(?:.*[\W_])?(?:hex|html).*")
_RGB_TITLES = (("r", "g", "b"), ("red", "green", "blue"))


def read(file: Path) -> Colours:
    """The colours in the file's order, each once. Names play no part, so their encoding does not matter."""
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InkmillError(f"{file} is larger than the limit of 1 MiB; give a palette of up to 256 colours")
        lines = file.read_text("utf-8-sig", errors="replace").lower().split("\n")
    except OSError as error:
        raise InkmillError(f"cannot read {file} ({error.strerror}); check the path") from None
    if any("\0" in line for line in lines):
        raise InkmillError(f"{file} is not UTF-8 text; save the palette as CSV UTF-8, .gpl or a list of hex codes")
    try:
        is_gimp = any(line.strip() == "gimp palette" for line in lines)
        colours = list(dict.fromkeys(_from_gimp(lines) if is_gimp else _from_table(lines)))
    except (ValueError, csv.Error) as error:
        raise InkmillError(f"{file}, {error}") from None
    if not colours:
        raise InkmillError(f"the palette {file} is empty; list its colours one a line, such as #EE204D")
    if len(colours) > MAX_COLOURS:
        raise InkmillError(f"{file} has {len(colours)} colours, and the limit is {MAX_COLOURS}; remove some")
    return np.array(colours, np.uint8)


def _from_gimp(lines: list[str]) -> Iterator[Rgb]:
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.strip().startswith(("gimp palette", "name:", "columns:", "channels:", "#")):
            yield _from_numbers(number, line.split()[:3])


def _from_table(lines: list[str]) -> Iterator[Rgb]:
    """Rows above the first colour are titles. Below it, a row without a colour is a mistake."""
    rows, titles, begun = _rows(lines), list[str](), False
    for number, cells in rows:
        if begun and cells == titles:  # Lists that were pasted together.
            continue
        if found := _colours(number, cells, titles, rows):
            begun = True
            yield from found
        elif begun or any(_BOTCHED.fullmatch(cell) and any(map(str.isdigit, cell)) for cell in cells):
            shown = ",".join(cells)[:60]
            raise ValueError(f"line {number}: {shown!r} holds no colour; write it as #EE204D, or remove the line")
        else:
            titles = cells


def _rows(lines: list[str]) -> list[Row]:
    separator = max(",;\t|", key=lambda mark: sum(mark in line for line in lines if not _COMMENT.match(line)))
    # In a table of semicolons, a row whose first cell is empty looks like a comment.
    kept = [line if not _COMMENT.match(line) or separator == line[0] == ";" else "" for line in lines]
    reader = csv.reader(kept, delimiter=separator, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip().strip("'") for cell in cells]) for cells in reader]
    return [(number, cells) for number, cells in rows if any(cells)]


def _colours(number: int, cells: list[str], titles: list[str], rows: list[Row]) -> list[Rgb]:
    named = dict(zip(titles, cells, strict=False)) if len(titles) > 1 else {}
    if codes := [cell for title, cell in named.items() if _HEX_TITLE.fullmatch(title)]:
        if any(map(str.isdigit, codes[0])) and not _is_hex(codes[0]):  # A spreadsheet turns 000000 into 0.
            raise ValueError(f"line {number}: {codes[0][:60]!r} is not a hex code; write it as #EE204D")
        return [_from_hex(codes[0])] if _is_hex(codes[0]) else []
    for channels in _RGB_TITLES:
        if set(channels) <= named.keys():
            return [_from_numbers(number, [named[channel] for channel in channels])]
    words = [word for cell in cells for word in cell.split()]
    coded = [own for _, own in rows[:20] if any(map(_is_hex, own))]
    if all(map(_MARKED.fullmatch, words)) or (all(map(_is_hex, words)) and all(_is_hex(own[0]) for own in coded)):
        return [*map(_from_hex, words)]
    # A name such as "Facade" also reads as hex, so a code without its # must stand in a column of codes.
    codes = [*filter(_MARKED.fullmatch, words)] or [
        cell for column, cell in enumerate(cells) if _BARE.fullmatch(cell) and _holds_codes(column, coded)
    ]
    if len(codes) > 1:
        raise ValueError(f"line {number}: both {codes[0]} and {codes[1]} could be the colour; title its column hex")
    if codes:
        return [_from_hex(codes[0])]
    numbers = [*filter(_NUMBER.fullmatch, cells)]
    if len(numbers) < 3:  # As in rgb(238, 32, 77), or with spaces alone between them.
        numbers = [*filter(_NUMBER.fullmatch, re.split(r"[\s,()]+", " ".join(cells)))]
    elif len(numbers) > 3:
        raise ValueError(f"line {number}: it has {len(numbers)} numbers; title the colour's columns r, g and b")
    return [_from_numbers(number, numbers)] if len(numbers) == 3 else []


def _holds_codes(column: int, rows: list[list[str]]) -> bool:
    return 2 * sum(column < len(cells) and _is_hex(cells[column]) for cells in rows) > len(rows)


def _is_hex(cell: str) -> bool:
    return bool(_MARKED.fullmatch(cell) or _BARE.fullmatch(cell))


def _from_hex(code: str) -> Rgb:
    digits = code.removeprefix("#").removeprefix("0x")[:6]
    return tuple(bytes.fromhex(digits if len(digits) == 6 else "".join(2 * digit for digit in digits)))


def _from_numbers(number: int, cells: list[str]) -> Rgb:
    if len(cells) != 3 or not all(re.fullmatch("[0-9]{1,3}", cell) and int(cell) < 256 for cell in cells):
        raise ValueError(f"line {number}: {' '.join(cells)[:60]!r} is not a colour; give three whole numbers, 0 to 255")
    return tuple(map(int, cells))
