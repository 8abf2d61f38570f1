"""Every released name, signature, flag, alias and default still works."""

import json

import pytest

from tests.released import surface

RELEASED = json.loads(surface.SNAPSHOT.read_text())


def breaks(released, current):
    """Returns the parameters that stop a call which was written for `released`."""

    def by_position(parameters):
        return [parameter for parameter in parameters if not parameter.startswith(("keyword ", "**"))]

    def optional(parameter):
        return "=" in parameter or parameter.startswith("*")

    now = {parameter.removeprefix("keyword ") for parameter in current}
    before = {parameter.removeprefix("keyword ") for parameter in released}
    moved = [
        parameter
        for index, parameter in enumerate(by_position(released))
        if by_position(current)[index : index + 1] != [parameter]
    ]
    return sorted({*moved, *(before - now), *(added for added in now - before if not optional(added))})


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        (["a", "b=1", "c=2", "keyword k=0"], []),
        (["a", "b=1", "k=0"], []),
        (["a", "c=2", "b=1", "keyword k=0"], ["b=1"]),
        (["a", "b=2", "keyword k=0"], ["b=1"]),
        (["a", "b=1", "keyword k=0", "keyword needed"], ["needed"]),
        (["a", "b=1"], ["k=0"]),
    ],
)
def test_the_comparison_allows_only_optional_additions(current, expected):
    assert breaks(["a", "b=1", "keyword k=0"], current) == expected


def test_released_names_keep_their_signatures_and_values():
    problems = {}
    for name, released in RELEASED["names"].items():
        current = surface.describe(surface.find(name))
        problems[name] = [
            *breaks(released.get("parameters", []), current.get("parameters", [])),
            *(key for key in released.get("keys", []) if key not in current["keys"]),
            *([current] if released.get("value") != current.get("value") else []),
        ]
    assert {name: found for name, found in problems.items() if found} == {}


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_released_flags_keep_their_defaults_choices_and_aliases(command):
    current = surface.flags_of(command)
    assert RELEASED["commands"][command].keys() <= current.keys()
    for name, released in RELEASED["commands"][command].items():
        for key in ("boolean", "default"):
            assert current[name].get(key) == released.get(key), name
        for key in ("choices", "aliases"):
            assert set(released.get(key, ())) <= set(current[name].get(key, ())), name
