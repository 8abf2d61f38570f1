"""Command-line flags, in absl's syntax, made from a settings dataclass."""

import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from absl import flags

from estimators.errors import UsageError, did_you_mean
from params import config_files
from params.fields import Field, checked, fields_of

_HELP_FLAGS = {"-h", "-help", "--help", "--helpfull", "--helpshort"}
_STDERR_FLAGS = ("logtostderr", "alsologtostderr")  # Old commands pass these. The log goes there anyway.
_PARAM_FILE_HELP = "A YAML or JSON file of `name: value` settings. Flags override it."
_MAX_FLAGFILE_DEPTH = 10
# absl would take these for part of the name or the value.
_SHELL_SYNTAX = re.compile(r"""^-[^=]*\s|^[^=]*=(["']).*\1$|\s(#|--\w|\\$)""")


def parse(
    cls: type,
    argv: Sequence[str] | None,
    usage: str | None,
    *,
    required: Sequence[str] = (),
    rest: str | None = None,
) -> dict[str, Any]:
    """Returns the settings that the user gave, checked one by one. Answers `--help` and exits.

    Args:
        cls: A dataclass of `params.fields.setting`s.
        argv: The arguments after the program's name; None for the real ones.
        usage: What `--help` begins with.
        required: Settings that have no useful default.
        rest: A list setting that also takes bare arguments, which is what a shell makes of `*.jpg`.
    """
    arguments = list(sys.argv[1:] if argv is None else argv)
    fields = [field for field in fields_of(cls).values() if field.rules.is_flag]
    if _HELP_FLAGS.intersection(arguments):
        print(_help_text(usage or "", fields))
        sys.exit(0)

    values = _define(fields)
    try:
        bare = values(["", *_expand_flagfiles(arguments)])[1:]
    except flags.UnrecognizedFlagError as error:
        hint = did_you_mean(error.flagname, values, "--") or " See --help."
        raise UsageError(f"There is no flag --{error.flagname}.{hint}") from None
    except flags.Error as error:
        raise UsageError(f"{error}. See --help.") from None

    names = [name for field in fields for name in (field.name, *field.rules.aliases)]
    given: dict[str, Any] = {name: values[name].value for name in names if values[name].present}
    if bare and rest not in given:
        raise UsageError(
            f"Unexpected argument {bare[0]!r}. Write flags as --name=value, or --name and --noname."
        )
    if bare and rest:
        given[rest] += bare
    given = {**_from_file(cls, values["param_file"].value), **checked(cls, given)}
    if missing := [f"--{name}" for name in required if not given.get(name)]:
        raise UsageError(f"{' and '.join(missing)} must be given. See --help.")
    return given


def _define(fields: Sequence[Field]) -> flags.FlagValues:
    """absl only splits the arguments. `params.fields` converts the values, as it does for files."""
    values = flags.FlagValues()
    for field in fields:
        define: Any = flags.DEFINE_string
        if field.is_tuple:
            define = flags.DEFINE_multi_string
        elif field.kind is bool:
            define = flags.DEFINE_bool
        for name in (field.name, *field.rules.aliases):
            define(name, None, field.rules.help, flag_values=values)
    flags.DEFINE_string("param_file", None, _PARAM_FILE_HELP, flag_values=values)
    for name in _STDERR_FLAGS:
        flags.DEFINE_bool(name, True, "The log always goes to standard error.", flag_values=values)
    return values


def _from_file(cls: type, path: str | None) -> dict[str, Any]:
    if path is None:
        return {}
    content = config_files.read_yaml(path)
    try:
        return checked(cls, content)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _expand_flagfiles(arguments: list[str], depth: int = 0) -> list[str]:
    """absl's own reader trips on a byte-order mark, and has no limits."""
    expanded = []
    remaining = iter(arguments)
    for argument in remaining:
        name, has_value, path = argument.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            expanded.append(argument)
            continue
        path = path if has_value else next(remaining, "")
        if depth >= _MAX_FLAGFILE_DEPTH:
            raise UsageError(
                f"{path}: flag files are nested over {_MAX_FLAGFILE_DEPTH} deep. Does it name itself?"
            )
        expanded += _expand_flagfiles(list(_flags_in(path)), depth + 1)
    return expanded


def _flags_in(path: str) -> Iterator[str]:
    for number, line in enumerate(map(str.strip, config_files.read_text(path).split("\n")), 1):
        if not line or line.startswith(("#", "//")):
            continue
        if _SHELL_SYNTAX.search(line):
            raise UsageError(
                f"{path}, line {number}: a flag file is not a shell command. Write one --name=value a line, "
                "with no quotes, and no comment or backslash after it."
            )
        yield line


def _help_text(usage: str, fields: Sequence[Field]) -> str:
    entries = [(_heading(field), field.rules.help) for field in fields]
    entries += [("--param_file", _PARAM_FILE_HELP), ("--flagfile", "A file of flags, one a line.")]
    indent = " " * 6
    listing = (
        f"  {heading}\n{textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent)}"
        for heading, text in entries
    )
    return "\n".join([usage.strip(), "", "Flags, with their defaults:", *listing])


def _heading(field: Field) -> str:
    heading = f"--[no]{field.name}" if field.kind is bool else f"--{field.name}"
    if field.default not in (None, "", ()):
        heading += f" ({str(field.default).lower()})" if field.kind is bool else f"={field.default}"
    if field.rules.choices:
        heading += f"  [{' | '.join(field.rules.choices)}]"
    return heading + "".join(f"  (also --{alias})" for alias in field.rules.aliases)
