"""Describes the public names and the commands' flags, in the form that `surface.json` pins.

At a release, add its new public names to `surface.json` with the value null, and its new commands with {},
then run `python -m tests.released.surface`. It fills in what is new, and changes no existing entry.
"""

import contextlib
import importlib
import inspect
import io
import json
import pathlib
import re

SNAPSHOT = pathlib.Path(__file__).with_name("surface.json")
OUR_PACKAGES = ("estimators", "input_pipelines", "model_fns", "params")
HEADING = re.compile(r"^  --(\[no\])?(\w+)(.*)$", re.MULTILINE)


def find(name):
    """Returns the object for "module:attribute.attribute"."""
    module, _, path = name.partition(":")
    found = importlib.import_module(module)
    for attribute in path.split("."):
        found = getattr(found, attribute)
    return found


def describe(value):
    """Returns a callable's parameters as in its `def`, a constant's value, or a dict's keys."""
    if isinstance(value, str):
        return {"value": value}
    if isinstance(value, dict):
        return {"keys": sorted(value)}
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):  # A module, a property or an exception.
        return {}
    return {"parameters": [_parameter(parameter) for parameter in parameters]}


def _parameter(parameter):
    prefix = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**", parameter.KEYWORD_ONLY: "keyword "}
    text = prefix.get(parameter.kind, "") + parameter.name
    if parameter.default is parameter.empty:
        return text
    default = parameter.default
    return f"{text}={default.__name__ if inspect.isroutine(default) else repr(default)}"


def members(value):
    """Returns the public methods and properties that this project gives a class."""
    if not inspect.isclass(value):
        return []
    ours = [base for base in value.__mro__ if base.__module__.split(".")[0] in OUR_PACKAGES]
    return sorted(
        {
            name
            for base in ours
            for name, member in vars(base).items()
            if not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property))
        }
    )


def flags_of(command):
    """Returns each flag's default, choices and aliases, as the command's --help gives them."""
    text = io.StringIO()
    with contextlib.redirect_stdout(text), contextlib.suppress(SystemExit):
        importlib.import_module(f"bin.{command}").main(["--help"])
    flags = {}
    for is_boolean, name, rest in HEADING.findall(text.getvalue()):
        default = re.match(r"=(.*?)(  |$)| \((true|false)\)", rest)
        choices = re.search(r"  \[(.* \| .*)\]", rest)
        described = {
            "boolean": bool(is_boolean),
            "default": default and (default[1] or default[3]),
            "choices": choices and choices[1].split(" | "),
            "aliases": re.findall(r"\(also --(\w+)\)", rest),
        }
        flags[name] = {key: value for key, value in described.items() if value}
    return flags


def fill_in():
    snapshot = json.loads(SNAPSHOT.read_text())
    names = snapshot["names"]
    for name in list(names):
        for member in members(find(name)) if names[name] is None else ():
            names.setdefault(f"{name}.{member}", None)
    for name in names:
        names[name] = describe(find(name)) if names[name] is None else names[name]
    for command, flags in snapshot["commands"].items():
        snapshot["commands"][command] = {**flags_of(command), **flags}

    def lines(entries, indent):
        return ",\n".join(f"{indent}{json.dumps(key)}: {json.dumps(entries[key])}" for key in sorted(entries))

    commands = ",\n".join(
        f'  "{command}": {{\n{lines(flags, "   ")}\n  }}' for command, flags in snapshot["commands"].items()
    )
    SNAPSHOT.write_text(
        f'{{\n "names": {{\n{lines(names, "  ")}\n }},\n "commands": {{\n{commands}\n }}\n}}\n'
    )


if __name__ == "__main__":
    fill_in()
