"""Reading TensorFlow names out of source text."""

import ast
import keyword
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimators.legacy.check import used_names


def names_in(source):
    """Returns the names used on the last line."""
    source = textwrap.dedent(source).strip()
    return [use.name for use in used_names.find(ast.parse(source)) if use.line == source.count("\n") + 1]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import tensorflow.a.b", ["tensorflow.a.b"]),
        ("import tensorflow.a\ntensorflow.c.d().e", ["tensorflow.c.d"]),
        ("from tensorflow.a import b as c, d\nc.e(d.f)", ["tensorflow.a.b.e", "tensorflow.a.d.f"]),
        ("from tensorflow.a import *", ["tensorflow.a"]),
        (
            "def f():\n    late.x\nimport tensorflow as late\nclass A:\n    def g(self): late.y",
            ["tensorflow.y"],
        ),
        ("try:\n    import tensorflow.a as a\nexcept ImportError:\n    a = None\na.b", ["tensorflow.a.b"]),
        ("import tensorflow as tf\ntf.a.b = 1", ["tensorflow.a"]),
        ("import tensorflow as tf\nlambda tf: tf.a", []),
        ("import tensorflow as tf\n[tf.a for tf in ()]", []),
        ("import tensorflow as tf\ndef f():\n    tf = 1\n    tf.a", []),
        ("from .tensorflow import a\nimport tensorflow_probability as hub\na.b, hub.c, 'tf.d'", []),
    ],
)
def test_aliases_are_followed_and_hidden_as_python_does(source, expected):
    assert names_in(source) == expected


WORD = st.from_regex(r"[a-z]{1,3}", fullmatch=True).filter(lambda word: not keyword.iskeyword(word))


@given(st.lists(WORD, min_size=2, max_size=5), st.data())
def test_a_name_is_found_wherever_the_import_ends(parts, data):
    cut = data.draw(st.integers(1, len(parts) - 1))
    module, rest = ".".join(["tensorflow", *parts[:cut]]), ".".join(parts[cut:])
    parent, _, leaf = module.rpartition(".")
    for binding in (
        f"import {module} as A",
        f"from {parent} import {leaf} as A",
        f"import tensorflow; A = {module}",
    ):
        assert names_in(f"{binding}\nA.{rest}") == [f"{module}.{rest}"]
