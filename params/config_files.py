"""Reading local config files, however people save them, within stated limits."""

import os
import re
from typing import Any

import yaml

from estimators.errors import UsageError
from params import text_files

MAX_BYTES = 1 << 20
MAX_DEPTH = 50
MAX_VALUES = 100_000  # Counted with every alias expanded.


def read_text(path: str) -> str:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Give the path of a local file.") from None
    return decode_text(data, path)


def decode_text(data: bytes, path: str) -> str:
    """Returns a config's text, as `text_files.decode` does, if it is within the size limit."""
    if len(data) > MAX_BYTES:
        raise UsageError(
            f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a config. Is it the right file?"
        )
    return text_files.decode(data, path)


def read_yaml(path: str) -> dict[Any, Any]:
    """Returns the mapping in a YAML or JSON file. An empty file gives an empty one."""
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: str) -> dict[Any, Any]:
    """Returns the mapping in a file's text, as `read_yaml` does. `path` is for messages."""
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON may be indented with tabs, and YAML may not.
    try:
        _check_size(text)
        content = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path}{line}: {' '.join(filter(None, (error.context, error.problem)))}.") from None
    except (yaml.YAMLError, ValueError, KeyError, AttributeError) as error:  # The last three: `!!int x`.
        raise UsageError(f"{path} is not valid YAML: {str(error).splitlines()[0]}.") from None
    if content is not None and not isinstance(content, dict):
        raise UsageError(f"{path} must hold `name: value` lines, with a space after each colon.")
    return content or {}


def _check_size(text: str) -> None:
    """Applies the limits to the parser's events, before anything recurses or an alias multiplies."""
    total = 0
    open_collections: list[tuple[str | None, int]] = []
    anchor_sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_collections):
                raise _problem(f"the alias *{event.anchor} is inside its own value", event.start_mark)
            total += anchor_sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            anchor_sizes[anchor] = total - before
        if len(open_collections) > MAX_DEPTH:
            raise _problem(f"nested beyond the limit of {MAX_DEPTH} levels", event.start_mark)
        if total > MAX_VALUES:
            raise _problem(f"over the limit of {MAX_VALUES:,} values, aliases expanded", event.start_mark)


def _problem(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


class _Loader(yaml.SafeLoader):
    """Reads plain values as YAML 1.2 does: `1e-4` is a number, `no` and `2024-01-01` are text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_scalar(self, node: Any) -> Any:
        """Joins the two escapes in which JSON writes a character such as an emoji."""
        try:
            return super().construct_scalar(node).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise _problem("a \\u escape is only half of a character", node.start_mark) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise _problem(f"{key.value} is given a second time; keep one", key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in (
    ("null", r"~|null|Null|NULL|"),
    ("bool", r"true|True|TRUE|false|False|FALSE"),
    # With a leading zero it stays text, for a name such as 007. A numeric setting still converts it.
    ("int", r"[-+]?(0|[1-9][0-9]*)"),
    ("float", r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[-+]?[0-9]+[eE][-+]?[0-9]+"),
    ("merge", r"<<"),
):
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)
