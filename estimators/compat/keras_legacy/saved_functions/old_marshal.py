"""Reading a code object that Python 3.6 or 3.7 serialized. Later releases lay it out differently."""

import io
import struct
from typing import Any, NamedTuple

_SINGLETONS = {"N": None, "T": True, "F": False, ".": ...}
_NUMBERS = {"i": "<i", "g": "<d"}
_REMEMBERED = 0x80  # A later entry may refer to this one.


class Code(NamedTuple):
    argument_count: int
    keyword_only_count: int
    flags: int
    instructions: bytes
    constants: tuple[Any, ...]
    names: tuple[str, ...]
    local_names: tuple[str, ...]
    free_names: tuple[str, ...]
    cell_names: tuple[str, ...]
    file: str
    name: str


def read(data: bytes) -> Code | None:
    """Returns None if the data is anything else."""
    try:
        code = _Reader(data).value()
    except (IndexError, struct.error, ValueError):
        return None
    return code if isinstance(code, Code) else None


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._stream = io.BytesIO(data)
        self._remembered: list[Any] = []

    def _number(self, layout: str) -> Any:
        return struct.unpack(layout, self._stream.read(struct.calcsize(layout)))[0]

    def value(self) -> Any:
        tag, place = self._number("B"), len(self._remembered)
        if not tag & _REMEMBERED:
            return self._content(chr(tag))
        self._remembered.append(None)
        self._remembered[place] = self._content(chr(tag - _REMEMBERED))
        return self._remembered[place]

    def _content(self, kind: str) -> Any:
        if kind in _SINGLETONS:
            return _SINGLETONS[kind]
        if kind in _NUMBERS:
            return self._number(_NUMBERS[kind])
        if kind == "y":
            return complex(self._number("<d"), self._number("<d"))
        if kind == "c":
            return self._code()
        count = self._number("B" if kind in "zZ)" else "<i")
        if kind == "r":
            return self._remembered[count]
        if kind == "l":
            digits = [self._number("<H") << 15 * place for place in range(abs(count))]
            return sum(digits) if count > 0 else -sum(digits)
        if kind in "()>":
            return (frozenset if kind == ">" else tuple)(self.value() for _ in range(count))
        if kind in "saAzZut":
            return self._stream.read(count) if kind == "s" else self._stream.read(count).decode()
        raise ValueError(f"Unknown kind of value: {kind!r}.")

    def _code(self) -> Code:
        arguments, keywords, _, _, flags = (self._number("<i") for _ in range(5))
        code = Code(arguments, keywords, flags, *(self.value() for _ in range(8)))
        self._number("<i")  # The first line, and then the table of lines.
        self.value()
        # Python 3.11 has bytes in this place, and the instructions of 3.5 are not pairs of bytes.
        if not isinstance(code.free_names, tuple) or code.instructions[-2:-1] not in (b"S", b"\x82"):
            raise ValueError("Another Python wrote this code.")
        return code
