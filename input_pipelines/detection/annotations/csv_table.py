"""Boxes from a CSV file with a row for each box, as labelling tools and spreadsheets write it."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from estimators.errors import UsageError
from input_pipelines.detection.annotations import boxes
from input_pipelines.detection.annotations.boxes import AnnotatedImage, Box
from input_pipelines.images import folders, splits

HEADER = ("filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax")

# A column's meaning -> its titles in order of preference, without case, spaces or punctuation.
_TITLES = {
    "filename": (
        "filename",
        "imagename",
        "imagepath",
        "imagefile",
        "image",
        "file",
        "filepath",
        "path",
        "imageid",
    ),
    "class": ("class", "classname", "label", "labelname", "category", "name", "classid"),
    "xmin": ("xmin", "x1", "bboxx"),
    "ymin": ("ymin", "y1", "bboxy"),
    "xmax": ("xmax", "x2"),
    "ymax": ("ymax", "y2"),
    "bbox_width": ("bboxwidth",),
    "bbox_height": ("bboxheight",),
    "width": ("imagewidth", "width"),
    "height": ("imageheight", "height"),
    "difficult": ("difficult",),
    "iscrowd": ("iscrowd",),
    "split": ("split", "set", "subset"),
    "mask": ("mask", "maskpath", "maskfile"),
}
_CORNERS, _EXTENTS = ("xmin", "ymin", "xmax", "ymax"), ("xmin", "ymin", "bbox_width", "bbox_height")
_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 100
_WITH_DECIMALS = re.compile(r"[-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_EXPECTED = f"The first row must name the columns, in any order: {','.join(HEADER)}."


class _Header(NamedTuple):
    line: int  # Counted from 0.
    separator: str
    titles: list[str]
    columns: dict[str, int]  # A meaning of `_TITLES` -> its position.


def has_boxes(start: str) -> bool:
    """Whether a file that starts with this text is a table of boxes, with or without a header."""
    first_row = re.split(f"[{_SEPARATORS}]", start.partition("\n")[0].replace('"', ""))
    numbers = sum(bool(re.fullmatch(r"\s*\d+(\.\d+)?\s*", cell)) for cell in first_row)
    return bool(_find_header(start)) or (folders.is_image_name(first_row[0]) and numbers in range(4, 8))


def read(path: str) -> list[AnnotatedImage]:
    """Returns the images in the order of their first rows. A row with no box marks a background image."""
    text = boxes.read_text(path)
    header = _checked_header(_find_header(text), path)
    table = _Table(header, _decimal_marks(text, header, path))
    images: dict[tuple[str, str], AnnotatedImage] = {}
    for line, row in _rows(text, header, path):
        cells = table.cells(row)
        if not cells.get("filename"):
            raise UsageError(f"{path}, line {line}, has no file name. Give one in each row, or delete it.")
        key = cells["filename"], cells.get("split", "").lower()
        image = images.setdefault(key, AnnotatedImage(f"{path}, line {line},", cells["filename"]))
        try:
            table.add(row, image)
        except ValueError as error:
            if not image.problem:
                image.where, image.problem = f"{path}, line {line},", str(error)
    return list(images.values())


def _find_header(text: str) -> _Header | None:
    """Returns the first row that names two or more of a box's edges. A title may come before it."""
    for number, line in enumerate(text.split("\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES]):
        for separator in _SEPARATORS:
            titles = list(
                map(_title, next(csv.reader([line[:10_000].replace("\0", "")], delimiter=separator), []))
            )
            columns = {
                meaning: titles.index(present[0])
                for meaning, spellings in _TITLES.items()
                if (present := [spelling for spelling in spellings if spelling in titles])
            }
            if len(columns.keys() & {*_CORNERS, *_EXTENTS}) >= 2:
                return _Header(number, separator, titles, columns)
    return None


def _title(cell: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower())  # As in "X min (px)".


def _checked_header(header: _Header | None, path: str) -> _Header:
    if not header:
        raise UsageError(f"{path} has no header row for boxes. {_EXPECTED}")
    where = f"{path}, line {header.line + 1},"
    if missing := [name for name in ("filename", "class", *_edges(header)) if name not in header.columns]:
        raise UsageError(f"{where} has no column {' or '.join(missing)}. {_EXPECTED}")
    for position in header.columns.values():
        if header.titles.count(header.titles[position]) > 1:
            raise UsageError(f"{where} has two columns named {header.titles[position]}. Keep one.")
    return header


def _edges(header: _Header) -> tuple[str, ...]:
    return _EXTENTS if "bbox_width" in header.columns and "xmax" not in header.columns else _CORNERS


def _rows(text: str, header: _Header, path: str) -> Iterator[tuple[int, list[str]]]:
    """Yields (line number, cells), without empty rows and the repeated headers of joined files."""
    lines = itertools.islice(io.StringIO(text), header.line + 1, None)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    position, start = header.columns["xmin"], header.line + 2
    try:
        for row in reader:
            is_header = len(row) > position and _title(row[position]) == header.titles[position]
            if any(map(str.strip, row)) and not is_header:
                yield start, [cell.strip() for cell in row]
            start = header.line + 2 + reader.line_num
    except csv.Error as error:
        raise UsageError(f"{path}, line {start}, is not valid CSV ({error}). Check its quotes.") from None


def _decimal_marks(text: str, header: _Header, path: str) -> set[str]:
    """Returns what the file uses as a decimal mark, going by the numbers that can be read in one way only."""
    positions = [header.columns[name] for name in _edges(header)]
    cells = (row[at] for _, row in _rows(text, header, path) for at in positions if at < len(row))
    marks = {
        found[1]
        for cell in cells
        if (found := _WITH_DECIMALS.fullmatch(cell)) and not _THOUSANDS_OR_DECIMALS.fullmatch(cell)
    }
    return marks or ({"."} if header.separator == "," else set())


class _Table(NamedTuple):
    header: _Header
    decimal_marks: set[str]

    def cells(self, row: list[str]) -> dict[str, str]:
        return {name: row[at] for name, at in self.header.columns.items() if at < len(row)}

    def add(self, row: list[str], image: AnnotatedImage) -> None:
        """Adds a row to its image. The ValueError's message fits `AnnotatedImage.problem`."""
        cells, edges = self.cells(row), _edges(self.header)
        titled = max(at for at, title in enumerate(self.header.titles) if title) + 1
        if any(row[len(self.header.titles) :]) or not cells.keys() >= {"class", *edges}:
            raise ValueError(
                f"has {len(row)} cells where the header has {titled} "
                f"(a value with {self.header.separator!r} in it needs quotes)"
            )
        if "split" in cells:
            image.split = splits.split_in(cells["split"]) or ""
            if not image.split:
                raise ValueError(f"has the split {cells['split']!r}, which is not train, validation or test")
        size = boxes.declared_size(*(self._number(cells, name, 0) for name in ("width", "height")))
        if size and image.size not in (None, size):
            raise ValueError(f"gives {image.file_name!r} another width or height than an earlier row does")
        image.size = size or image.size
        if not any(cells[name] for name in ("class", *edges)):
            return
        left, top, right, bottom = (self._number(cells, name) for name in edges)
        if edges == _EXTENTS:
            right, bottom = left + right, top + bottom
        box = Box(
            boxes.class_name(cells["class"]),
            (top, left, bottom, right),
            is_crowd=boxes.is_set(cells.get("iscrowd")),
            is_difficult=boxes.is_set(cells.get("difficult")),
            mask=boxes.MaskFile(cells["mask"]) if cells.get("mask") else None,
        )
        image.boxes.append(boxes.checked(box))

    def _number(self, cells: dict[str, str], name: str, if_empty: float | None = None) -> float:
        cell = cells.get(name, "")
        if (found := _THOUSANDS_OR_DECIMALS.fullmatch(cell)) and found[1] not in self.decimal_marks:
            raise ValueError(
                f"has {cell} for {name}, where {found[1]!r} may mark thousands or decimals "
                "(save the numbers without thousands separators, and with at most two decimals)"
            )
        return boxes.number(
            cell.replace(",", ".") if _WITH_DECIMALS.fullmatch(cell) else cell or if_empty, name
        )
