"""Reading the lists of a large JSON object item by item, so that the file is never in memory at once."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from estimators import files
from estimators.console import printable
from estimators.errors import UsageError
from params import text_files

_CHUNK_CHARS = 1 << 20
_MAX_VALUE_CHARS = 256 << 20
_TOKEN_CHARS = 64  # A number or a word that is this near the end of the text may go on in the next chunk.
_SPACES = re.compile(r"\s*")


def items(path: str) -> Iterator[tuple[str, Any]]:
    """Yields (key, item) for the items of each list in the file's outermost object."""
    with files.gfile.GFile(path, "rb") as file:
        text = _Text(file, path)
        if not text.skip("{"):
            return
        for _ in text.members("}"):
            key = text.value()
            text.expect(":")
            if text.skip("["):
                yield from ((str(key), text.value()) for _ in text.members("]"))
            else:
                text.value()
        if text.peek():
            text.refuse("Extra data")


class _Text:
    """A window that moves through a file. Python's own decoder parses each value, NaN included."""

    def __init__(self, file: Any, path: str) -> None:
        start = file.read(32)
        file.seek(0)
        text_files.refuse_lfs_pointer(start, path)
        self._file, self._path = file, path
        self._decoder = codecs.getincrementaldecoder(text_files.encoding_of(start))()
        self._parse = json.JSONDecoder().raw_decode
        self._text, self._at, self._lines_before = "", 0, 0

    def peek(self) -> str:
        """Returns the next character that is not a space, or '' at the end."""
        while True:
            spaces: Any = _SPACES.match(self._text, self._at)
            self._at = spaces.end()
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def skip(self, mark: str) -> bool:
        is_next = self.peek() == mark
        self._at += is_next
        return is_next

    def expect(self, mark: str) -> None:
        if not self.skip(mark):
            self.refuse(f"Expecting {mark!r}")

    def members(self, closing: str) -> Iterator[None]:
        """Yields before each member of an open list or object. The caller reads the member."""
        if self.skip(closing):
            return
        yield
        while not self.skip(closing):
            self.expect(",")
            yield

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._parse(self._text, self._at)
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated string") or self._is_near_end(error.pos)
                if not (may_be_cut and self._read_more()):
                    self._at = error.pos
                    self.refuse(error.msg)
            except RecursionError:
                raise UsageError(f"{self._path} is nested too deeply for annotations.") from None
            except ValueError:  # Python limits the digits of an integer.
                self.refuse("A number is too long")
            else:
                if not (self._is_near_end(end) and self._read_more()):
                    self._at = end
                    return value

    def refuse(self, problem: str) -> NoReturn:
        near = printable(self._text[self._at : self._at + 30].partition("\n")[0])
        raise UsageError(
            f"{self._path} is not valid JSON: {problem.removesuffix(' at')} at line {self._line()}, "
            + (f"before: {near}" if near else "where the text ends.")
        ) from None

    def _line(self) -> int:
        return self._lines_before + self._text.count("\n", 0, self._at) + 1

    def _is_near_end(self, position: int) -> bool:
        return position + _TOKEN_CHARS > len(self._text)

    def _read_more(self) -> bool:
        """Returns False at the end of the file. The window doubles, so a long value is parsed few times."""
        pending = len(self._text) - self._at
        if pending > _MAX_VALUE_CHARS:
            raise UsageError(
                f"{self._path}, line {self._line()}: this value is over the limit of "
                f"{_MAX_VALUE_CHARS >> 20} MiB. Keep images and other large data out of the annotations."
            )
        data = self._file.read(max(_CHUNK_CHARS, pending))
        try:
            more = self._decoder.decode(data, final=not data)
        except UnicodeError:
            raise UsageError(f"{self._path} is not UTF-8 text. Save the file as UTF-8.") from None
        if data:
            self._lines_before = self._line() - 1
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(data)
