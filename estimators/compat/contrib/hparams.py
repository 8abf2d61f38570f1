"""`tf.contrib.training.HParams`: named values that keep their types when they are overridden."""

import json
import numbers
import re
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

_ASSIGNMENT = re.compile(
    r"(?P<name>[A-Za-z][\w.]*)(?:\[\s*(?P<index>\d+)\s*\])?\s*=\s*(?:\[(?P<items>[^]]*)\]|(?P<item>[^,[]*))(?:,\s*|$)"
)
_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}


def parse_values(values: str, type_map: Mapping[str, type], ignore_unknown: bool = False) -> dict[str, Any]:
    """Parses `a=1,b=[2,3],c[4]=5` to `{"a": 1, "b": [2, 3], "c": {4: 5}}`, with each name's type."""
    parsed: dict[str, Any] = {}
    for match in _assignments(values):
        name = match["name"]
        if name not in type_map:
            if ignore_unknown:
                continue
            raise ValueError(f"There is no hyperparameter {name!r}. Known: {', '.join(sorted(type_map))}.")
        if match["items"] is None:
            value = _parse_one(name, type_map[name], match["item"])
        elif match["index"] is None:
            value = [_parse_one(name, type_map[name], item) for item in re.findall("[^ ,]+", match["items"])]
        else:
            raise ValueError(f"{name}[{match['index']}] is one element, and cannot take a list.")

        place: Any = parsed if match["index"] is None else parsed.setdefault(name, {})
        key = name if match["index"] is None else int(match["index"])
        if not isinstance(place, dict) or key in place:
            raise ValueError(f"{name} is assigned more than once in {values!r}.")
        place[key] = value
    return parsed


def _assignments(text: str) -> Iterator[re.Match[str]]:
    position = 0
    while position < len(text):
        match = _ASSIGNMENT.match(text, position)
        if match is None:
            raise ValueError(f"Expected name=value or name=[a,b] at {text[position:]!r}.")
        position = match.end()
        yield match


def _parse_one(name: str, kind: type, text: str) -> Any:
    try:
        if kind is bool:
            return _BOOLEANS[text] if text in _BOOLEANS else bool(int(text))
        return kind(text)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} has the type {kind.__name__}, which cannot be read from {text!r}."
        ) from None


def _cast(name: str, kind: type, value: Any) -> Any:
    """Converts where nothing is lost or misread: an int may become a float, but not the reverse."""
    if type(value) is kind or kind is type(None):
        return value
    families = (str | bytes, numbers.Integral, numbers.Number)
    leaves_family = any(issubclass(kind, family) and not isinstance(value, family) for family in families)
    if leaves_family or issubclass(kind, bool) != isinstance(value, bool):
        raise ValueError(f"{name} has the type {kind.__name__}, and cannot take {value!r}.")
    return kind(value)


class HParams:
    """Hyperparameters as attributes. Each takes its type, and whether it is a list, from its first value."""

    _HAS_DYNAMIC_ATTRIBUTES = True

    def __init__(self, hparam_def: Any = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            self.from_proto(hparam_def)
        # Name -> (type, is a list). Programs and old pickles use these two attributes by name.
        self._hparam_types: dict[str, tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"The hyperparameter name {name!r} is taken. To change a value, use set_hparam.")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"{name} is an empty list, which gives it no type.")
        self._hparam_types[name] = (type(value[0] if is_list else value), is_list)
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        setattr(self, name, self._checked(name, value))

    def del_hparam(self, name: str) -> None:
        if hasattr(self, name):
            del self._hparam_types[name]
            delattr(self, name)

    def get(self, key: str, default: Any = None) -> Any:
        """A default that could not be the hyperparameter's value is an error."""
        if key not in self:
            return default
        if default is not None:
            self._checked(key, default)
        return getattr(self, key)

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> "HParams":
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    def set_from_map(self, values_map: Mapping[str, Any]) -> "HParams":
        return self.override_from_dict(values_map)

    def parse(self, values: str) -> "HParams":
        kinds = {name: kind for name, (kind, _) in self._hparam_types.items()}
        return self.override_from_dict(parse_values(values, kinds))

    def parse_json(self, values_json: str) -> "HParams":
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, indent: int | None = None, separators: Any = None, sort_keys: bool = False) -> str:
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def get_model_structure(self) -> Any:
        return self._model_structure

    def to_proto(self, export_scope: Any = None) -> NoReturn:
        raise NotImplementedError("HParamDef protos are not supplied by tf1-estimators. Use to_json.")

    @staticmethod
    def from_proto(hparam_def: Any, import_scope: Any = None) -> NoReturn:
        raise NotImplementedError("HParamDef protos are not supplied by tf1-estimators. Use parse_json.")

    def _checked(self, name: str, value: Any) -> Any:
        kind, is_list = self._hparam_types[name]
        if is_list != isinstance(value, list):
            raise ValueError(f"{name} takes {'a list' if is_list else 'one value'}, not {value!r}.")
        return [_cast(name, kind, item) for item in value] if is_list else _cast(name, kind, value)

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.values().items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"
