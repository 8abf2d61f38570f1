r"""Reading and writing protobuf's text format, with errors that say what to change.

    schema = text_proto.Schema("Job:  steps=100  inputs:[string]")  # See `params.proto_schema` for the form.
    job = text_proto.read("job.config", schema["Job"]())
    text_proto.merge("steps: 5", job, "config_override")

A backslash in quotes is an escape only where protobuf itself would write one: before a quote, before another
backslash, and in the codes of characters beyond ASCII. So "C:\new\train.record" is read as it is typed.
"""

import codecs
import re
from typing import Any, TypeVar

from google.protobuf import text_format

from estimators.console import printable
from estimators.errors import UsageError, did_you_mean, first_few
from params import config_files
from params.proto_schema import Schema, enum_name

__all__ = ["Schema", "enum_name", "merge", "read", "read_text", "to_text"]

M = TypeVar("M")

# A comment, a bracket, a string, or a string that is not closed on its line.
_TOKEN = re.compile(
    r"""#.*|[{}<>]|(?P<string>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|(?P<unclosed>["'].*)"""
)
_ENDS_IN_BACKSLASH = re.compile(r"""(["'])([^"']*\\)\1([^"']*)""")
_MEANT_ESCAPE = re.compile(
    r"""\\(?:[\\"']|[23][0-7]{2}|x[89a-fA-F][0-9a-fA-F]|u(?!00[0-7])[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})"""
)
_UNICODE_ESCAPE = re.compile(r"\\\\|\\(u.{4}|U.{8})")
_UNKNOWN_FIELD = re.compile(r'Message type "(\w+)" has no field named "(.*)"')
_UNKNOWN_VALUE = re.compile(r'Enum type "([\w.]+)" has no value (?:named|with number) (.*)\.')
_PLAINER = {
    r'Expected "[}>]"': "the text ends inside a block. Add the missing }",
    r"Expected identifier or number, got [}>]": "this } closes nothing. Remove it, or add the missing {",
    r"Expected string but found": 'text must be in straight quotes, as in "text"',
    r"String missing ending quote": "the closing quote is missing",
    r"Couldn't parse integer": "a whole number belongs here, without quotes",
    r"Couldn't parse float": "a number belongs here, without quotes, as in 0.5 or 1e-4",
    r'Message type "\w+" should not have multiple "(\w+)"': r"\1 is given twice in one block",
}
_MAX_QUOTED_CHARS = 100


def read(path: str, message: M, *, last_wins: bool = True) -> M:
    """Merges a file, local or in a bucket, into `message`, and returns that. See `merge`."""
    return merge(read_text(path), message, path, last_wins=last_wins)


def read_text(path: str) -> str:
    """`config_files.read_text`, for buckets too. Only a bucket makes it import TensorFlow."""
    if "://" not in path:
        return config_files.read_text(path)

    import tensorflow as tf

    from estimators import files

    try:
        with files.gfile.GFile(path, "rb") as file:
            data = file.read(min(file.size(), config_files.MAX_BYTES + 1))
    except tf.errors.OpError as error:
        raise UsageError(f"Cannot read {path}: {files.reason(error)}.") from None
    return config_files.decode_text(data, path)


def merge(text: str, message: M, source: str, *, last_wins: bool = True) -> M:
    """Merges text into `message`, and returns that. A mistake is a UsageError that names the line.

    Args:
        text: In protobuf's text format.
        message: Of a `Schema`'s class. Its repeated fields are added to, and its others replaced.
        source: What errors call the text: a path, or the name of a flag.
        last_wins: Whether a field that is not repeated may be given more than once.
    """
    text = config_files.decode_text(text.encode(errors="replace"), source)
    parse: Any = text_format.Merge if last_wins else text_format.Parse
    try:
        parse(_prepared(text, source), message)
    except text_format.ParseError as error:
        raise UsageError(_explain(error, text, message, source)) from None
    return message


def to_text(message: Any) -> str:
    """Returns text that both `merge` and protobuf's own parser read back."""
    return text_format.MessageToString(message, as_utf8=True)


def _prepared(text: str, source: str) -> str:
    """Escapes the backslashes that are meant literally, and bounds the parser's recursion."""
    depth = 0

    def prepare(token: re.Match[str]) -> str:
        nonlocal depth
        if token["string"]:
            return _escaped(token[0])
        if token["unclosed"] and (folder := _ENDS_IN_BACKSLASH.fullmatch(token[0])):
            quote, content, rest = folder.groups()
            return _escaped(f"{quote}{content}\\{quote}") + _TOKEN.sub(prepare, rest)
        depth += (token[0] in ("{", "<")) - (token[0] in ("}", ">"))
        if depth > config_files.MAX_DEPTH:
            line = text.count("\n", 0, token.start()) + 1
            raise UsageError(
                f"{source}, line {line}: nested beyond the limit of {config_files.MAX_DEPTH} levels."
            )
        return token[0]

    return _TOKEN.sub(prepare, text)


def _escaped(string: str) -> str:
    if "\\" not in _MEANT_ESCAPE.sub("", string):
        try:
            # Older protobufs misread \u, so it becomes the character itself.
            spelt_out = _UNICODE_ESCAPE.sub(lambda m: chr(int(m[1][1:], 16)) if m[1] else m[0], string)
            codecs.decode(spelt_out.encode(), "unicode_escape").encode("latin-1").decode()
            return spelt_out
        except UnicodeError:  # As in "data\2019", which only looks like a character's code.
            pass
    # The two backslashes that start \\server\share are both meant.
    server = "\\\\" if re.match(r".\\\\[^\\]", string) else ""
    return string[0] + server + re.sub(r"""(\\[\\"'])|\\""", lambda m: m[1] or "\\\\", string[1:])


def _explain(error: text_format.ParseError, text: str, message: Any, source: str) -> str:
    lines = text.rstrip().split("\n")
    number = min(error.GetLine() or 1, len(lines))
    # protobuf starts with "line:column : ", and then perhaps the whole line in quotes.
    problem = re.sub(r"(?s)^[\d:]+ : ('.*?': (?=[A-Z]))?", "", str(error))
    quoted = printable(lines[number - 1].strip()[:_MAX_QUOTED_CHARS])
    return f"{source}, line {number}: {printable(_plainer(problem, message.DESCRIPTOR.file))}\n    {quoted}"


def _plainer(problem: str, schema_file: Any) -> str:
    if unknown := _UNKNOWN_FIELD.match(problem):
        return _unknown_field(unknown[1], unknown[2][:_MAX_QUOTED_CHARS], schema_file)
    if unknown := _UNKNOWN_VALUE.match(problem):
        names = [value.name for value in schema_file.pool.FindEnumTypeByName(unknown[1]).values]
        given = unknown[2][:_MAX_QUOTED_CHARS]
        hint = did_you_mean(given.strip("\"'").upper(), names)
        return f"{given} is not one of {first_few(names, 12)} (written without quotes).{hint}"
    for pattern, plainer in _PLAINER.items():
        if known := re.match(pattern, problem):
            return f"{known.expand(plainer)}."
    return f"{problem[:1].lower()}{problem[1 : 2 * _MAX_QUOTED_CHARS].rstrip('.')}."


def _unknown_field(message_name: str, field: str, schema_file: Any) -> str:
    messages = schema_file.message_types_by_name
    known = list(messages[message_name].fields_by_name)
    hint = did_you_mean(field.lower(), known)
    homes = {
        parent.name
        for message in messages.values()
        for parent in message.fields
        if parent.message_type and field in parent.message_type.fields_by_name
    }
    if homes:
        hint += f" It is a field of {first_few(sorted(homes), 3)}: check the braces above it."
    return f"{message_name} has no field {field}.{hint or f' It has {first_few(known, 8) or None}.'}"
