"""Declaring a proto2 schema in a few lines, with no `protoc` and no generated code.

A declaration starts at the left margin and goes on over the indented lines below it. Spaces separate its
fields, so there are none inside a field. Order is free, and `#` starts a comment.

    Optimizer:                                    # A message.
        use_moving_average=true  decay=0.9999     # A default gives the type: bool, float,
        steps=100  name="sgd"                     # int or string.
        epochs:uint=1  rate:float  loss:Loss      # Or name the type, with or without a default.
        loss_on_tpu:Loss=FOCAL
        height,width=300                          # Several fields alike.
        boundaries:[int]  stages:[Stage]          # Repeated fields.
        kind(momentum:Momentum adam,lamb:Adam)    # A oneof named `kind`. It may span lines.
    Adam:                                         # A message without fields.
    Loss = SIGMOID SOFTMAX FOCAL                  # An enum, numbered from 0. The first is the default.
    Method = BILINEAR=1 NEAREST AREA=5            # Numbers go on from the last one given.

The scalar types are bool, string, bytes, int, uint (both 32 bits), int64, uint64, float (32 bits, so
0.1 reads as 0.10000000149) and double. Fields are numbered as they come: the schema is for text, not for
the binary format.
"""

import re
import textwrap
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    "bool": _Field.TYPE_BOOL,
    "string": _Field.TYPE_STRING,
    "bytes": _Field.TYPE_BYTES,
    "int": _Field.TYPE_INT32,
    "uint": _Field.TYPE_UINT32,
    "int64": _Field.TYPE_INT64,
    "uint64": _Field.TYPE_UINT64,
    "float": _Field.TYPE_FLOAT,
    "double": _Field.TYPE_DOUBLE,
}
_TYPES_OF_DEFAULTS = {"bool": "true|false", "string": '".*"', "int": r"-?\d+", "float": r"-?[\d.]+(e-?\d+)?"}
_COMMENT_OR_STRING = re.compile(r'#.*|("[^"\n]*")')
_DECLARATION = re.compile(r"(\w+) *([:=])(.*)", re.DOTALL)
_WORD = re.compile(r'\w+\(|\)|(?:"[^"]*"|[^\s)])+')
_FIELDS = re.compile(r"(?P<names>\w+(,\w+)*)(:(?P<type>\w+)|:\[(?P<repeated>\w+)\])?(=(?P<default>.+))?")


class Schema:
    """Message classes by name: `Schema(declarations)["Optimizer"]()` is an empty protobuf message.

    Each schema has a pool of its own, so it cannot clash with generated code in the same process.
    """

    def __init__(self, *declarations: str) -> None:
        """Takes one text or several, which may refer to each other. A mistake is a ValueError."""
        self._pool = descriptor_pool.DescriptorPool()
        try:
            self._pool.AddSerializedFile(_file(declarations).SerializeToString())
        except TypeError as error:  # How protobuf reports a name used twice, or a default of another type.
            raise ValueError(f"The schema is wrong: {error}") from None

    def __getitem__(self, name: str) -> Any:
        return message_factory.GetMessageClass(self._pool.FindMessageTypeByName(name))


def enum_name(message: Any, field: str) -> str:
    """Returns an enum field's value as it is written, where protobuf gives its number."""
    return message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number[getattr(message, field)].name


def _file(declarations: tuple[str, ...]) -> descriptor_pb2.FileDescriptorProto:
    text = _COMMENT_OR_STRING.sub(r"\1", "\n".join(map(textwrap.dedent, declarations))).strip()
    parts = []
    for block in re.split(r"\n(?=\S)", text):
        if not (declared := _DECLARATION.fullmatch(block)):
            raise ValueError(f"The schema has {block.splitlines()[0]!r} where `Name:` or `Name =` belongs.")
        parts.append((declared[1], declared[2] == "=", _WORD.findall(declared[3])))
    is_enum = {name: is_enum for name, is_enum, _ in parts}
    file = descriptor_pb2.FileDescriptorProto(name="schema.proto", syntax="proto2")
    for name, _, words in parts:
        message = file.message_type.add(name=name)
        if is_enum[name]:  # Inside a message of its own, because two enums of one scope cannot share a value.
            _add_values(message.enum_type.add(name=name), words)
        else:
            _add_fields(message, words, is_enum)
    return file


def _add_values(enum: Any, words: list[str]) -> None:
    number = -1
    for word in words:
        name, _, given = word.partition("=")
        number = int(given) if given else number + 1
        enum.value.add(name=name, number=number)


def _add_fields(message: Any, words: list[str], is_enum: dict[str, bool]) -> None:
    oneof_index = None
    for word in words:
        if word.endswith("("):
            oneof_index = len(message.oneof_decl)
            message.oneof_decl.add(name=word[:-1])
        elif word == ")":
            oneof_index = None
        elif (declared := _FIELDS.fullmatch(word)) and (kind := _kind(declared, is_enum)):
            for name in declared["names"].split(","):
                message.field.add(
                    name=name,
                    number=len(message.field) + 1,
                    label=_Field.LABEL_REPEATED if declared["repeated"] else _Field.LABEL_OPTIONAL,
                    default_value=declared["default"] and declared["default"].strip('"'),
                    oneof_index=oneof_index,
                    **kind,
                )
        else:
            raise ValueError(f"In the schema's {message.name}, {word!r} is not a field of a known type.")


def _kind(declared: re.Match[str], is_enum: dict[str, bool]) -> dict[str, Any] | None:
    default = declared["default"] or ""
    implied = (name for name, pattern in _TYPES_OF_DEFAULTS.items() if re.fullmatch(pattern, default))
    name = declared["type"] or declared["repeated"] or next(implied, "")
    if name in _SCALARS:
        return {"type": _SCALARS[name]}
    if name not in is_enum:
        return None
    if is_enum[name]:
        return {"type": _Field.TYPE_ENUM, "type_name": f".{name}.{name}"}
    return {"type": _Field.TYPE_MESSAGE, "type_name": f".{name}"}
