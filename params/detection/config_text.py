"""What protobuf's own merging gets wrong for a config: values that it drops, and lists that it extends."""

import collections
import dataclasses
import functools
import re
from collections.abc import Iterator
from typing import Any

from estimators.console import log, printable
from params import text_proto

_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|"[^"\n]*"|'[^'\n]*'"""
_TOKEN = re.compile(rf"#.*|{_STRING}|[{{}}<>]|[\w.+-]+")
_EVAL_READER = "eval_input_reader"


@dataclasses.dataclass(frozen=True)
class _Mention:
    """One place where the text names a field."""

    block: tuple[str | int, ...]  # The names of the enclosing fields, and the index after a repeated one.
    field: Any
    is_list: bool
    line: int
    next_token: str


def warn_of_dropped_values(text: str, message: Any, source: str) -> None:
    """Names each value that a later one in the same block replaces. `text` must parse as `message`."""
    latest: dict[tuple[Any, ...], _Mention] = {}
    for mention in _mentions(text, message):
        field, oneof = mention.field, mention.field.containing_oneof
        key = (*mention.block, oneof.name if oneof else field.name)
        earlier, latest[key] = latest.get(key), mention
        if earlier is None or mention.is_list:
            continue
        place = f"{source}, line {mention.line}"
        if oneof and oneof.name == "preprocessing_step":
            _warn_once(
                f"{place}: {field.name} shares a data_augmentation_options block with {earlier.field.name}, "
                "so only one of them runs. Give each augmentation a block of its own."
            )
        elif earlier.field != field:
            _warn_once(
                f"{place}: {field.name} replaces {earlier.field.name} of line {earlier.line}, "
                "since a block takes only one of them. Remove the one that you do not want."
            )
        elif not field.message_type and earlier.next_token != mention.next_token:
            _warn_once(
                f"{place}: {field.name} is given again, so its value on line {earlier.line} is ignored. "
                "Remove the one that you do not want."
            )


@functools.cache  # A command reads its config more than once.
def _warn_once(warning: str) -> None:
    log.warning("%s", printable(warning))


def apply_override(text: str, pipeline: Any) -> None:
    """Merges `text` over a Pipeline message. A list that it gives replaces the config's list.

    An eval_input_reader edits the config's reader of the same name, or without a name the one at the same
    position. If there is no such reader, it is added.
    """
    override = text_proto.merge(text, type(pipeline)(), "config_override")
    warn_of_dropped_values(text, override, "config_override")
    readers = [
        _edited_reader(pipeline, given, index) for index, given in enumerate(override.eval_input_reader)
    ]
    for mention in _mentions(text, override):
        root, path = pipeline, mention.block
        if path[:1] == (_EVAL_READER,):
            root, path = readers[int(path[1])], path[2:]
        names = [name for name in path if isinstance(name, str)]
        if mention.is_list and mention.field.name != _EVAL_READER and len(names) == len(path):
            functools.reduce(getattr, names, root).ClearField(mention.field.name)
    for reader, given in zip(readers, override.eval_input_reader, strict=True):
        reader.MergeFrom(given)
    override.ClearField(_EVAL_READER)
    pipeline.MergeFrom(override)


def _edited_reader(pipeline: Any, given: Any, index: int) -> Any:
    readers = pipeline.eval_input_reader
    found = [reader for reader in readers if reader.name == given.name] if given.name else readers[index:]
    return found[0] if found else readers.add()


def _mentions(text: str, message: Any) -> Iterator[_Mention]:
    tokens = [
        (number, token)
        for number, line in enumerate(text.split("\n"), 1)
        for token in _TOKEN.findall(line)
        if not token.startswith("#")
    ]
    open_blocks: list[_Mention] = []
    counts: collections.Counter[tuple[Any, ...]] = collections.Counter()
    block: tuple[str | int, ...] = ()
    for (line, token), (_, next_token) in zip(tokens, [*tokens[1:], (0, "")], strict=False):
        kind = open_blocks[-1].field.message_type if open_blocks else message.DESCRIPTOR
        if field := kind.fields_by_name.get(token):
            last = _Mention(block, field, isinstance(field.default_value, list), line, next_token)
            yield last
        elif token in ("{", "<"):
            open_blocks.append(last)
            block = (*block, last.field.name)
            if last.is_list:
                counts[block] += 1
                block = (*block, counts[block] - 1)
        elif token in ("}", ">"):
            last = open_blocks.pop()
            block = last.block
