"""A model's config as YAML, read without running any code that the text names."""

from typing import Any

import yaml


class _Loader(yaml.SafeLoader):
    """Keras wrote shapes with the tag of Python's tuples."""


def _as_list(loader: Any, node: Any) -> Any:
    return loader.construct_sequence(node, deep=True)


_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _as_list)


def load(text: Any) -> Any:
    return yaml.load(text, _Loader)


def dump(config: Any, **options: Any) -> str:
    return yaml.safe_dump(config, **options)
