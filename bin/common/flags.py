"""Command-line flags, in absl's syntax, made from a settings dataclass."""

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from absl import flags

from estimators.errors import UsageError, did_you_mean
from params import config_files
from params.fields import Field, checked, fields_of

_HELP_FLAGS = {"-h", "-help", "--help", "--helpfull", "--helpshort"}
_STDERR_FLAGS = ("logtostderr", "alsologtostderr")  # Old commands pass these. The log goes there anyway.
_PARAM_FILE_HELP = "A YAML or JSON file of `name: value` settings. Flags override it."
_MAX_FLAGFILE_DEPTH = 10
_MAX_FLAGFILES = 100  # Each time that one is named counts.
_MAX_FLAGFILE_CHARACTERS = 2 << 20
# What older scripts and cloud trainers call a flag of ours. The nearest spelling would often be bad advice.
_OLDER_NAMES = {
    "model_dir": ("train_dir", "eval_dir", "job-dir", "job_dir", "logdir", "train_logdir", "log_dir"),
    "num_replicas": ("num_clones", "num_gpus"),
    "pipeline_config_path": (
        "train_config_path",
        "eval_config_path",
        "model_config_path",
        "input_config_path",
    ),
    "trained_checkpoint_prefix": ("checkpoint_path",),
    "output_directory": ("inference_graph_path", "output_dir"),
    "eval_timeout": ("eval_timeout_secs",),
    "min_eval_interval": ("min_eval_interval_secs", "eval_interval_secs"),
    "keep_checkpoint_max": ("max_to_keep", "checkpoint_max_to_keep"),
}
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
        bare = values(["", *_Flagfiles().expand(arguments)])[1:]
    except flags.UnrecognizedFlagError as error:
        raise UsageError(f"There is no flag --{error.flagname}.{_hint(error.flagname, values)}") from None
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


def _hint(unknown: str, known: Iterable[str]) -> str:
    """Returns advice on an unknown flag. A flag for evaluation is never offered one for training."""
    names = list(known)
    if ours := [name for name in names if unknown in _OLDER_NAMES.get(name, ())]:
        return f" Use --{ours[0]}."
    for own, other in (("eval", "train"), ("train", "eval")):
        if own in unknown and other not in unknown:
            names = [name for name in names if own in name or other not in name]
    return did_you_mean(unknown, names, "--") or " See --help."


def _define(fields: Sequence[Field]) -> flags.FlagValues:
    """Defines the flags for absl, which only splits the arguments. `params.fields` converts the values."""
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


class _Flagfiles:
    """Expands each --flagfile. absl's own reader trips on a byte-order mark, and has no limits."""

    def __init__(self) -> None:
        self._files = self._characters = 0

    def expand(self, arguments: Iterable[str], depth: int = 0) -> Iterator[str]:
        remaining = iter(arguments)
        for argument in remaining:
            name, has_value, path = argument.partition("=")
            if name in ("--flagfile", "-flagfile"):
                path = path if has_value else next(remaining, "")
                yield from self.expand(_flags_in(path, self._read(path, depth)), depth + 1)
            else:
                yield argument

    def _read(self, path: str, depth: int) -> str:
        if depth >= _MAX_FLAGFILE_DEPTH:
            raise UsageError(
                f"{path}: flag files are nested over {_MAX_FLAGFILE_DEPTH} deep. Does it name itself?"
            )
        text = config_files.read_text(path)
        self._files, self._characters = self._files + 1, self._characters + len(text)
        if self._files > _MAX_FLAGFILES or self._characters > _MAX_FLAGFILE_CHARACTERS:
            raise UsageError(
                f"{path}: the flag files are over the limit of {_MAX_FLAGFILES} files or "
                f"{_MAX_FLAGFILE_CHARACTERS >> 20} MiB in all. Name each file only once."
            )
        return text


def _flags_in(path: str, text: str) -> Iterator[str]:
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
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
