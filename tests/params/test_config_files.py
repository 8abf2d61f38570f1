import codecs
import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimators import UsageError
from params import config_files

TEXT = (
    "# é\nrate: 1e-4\nsteps: 10\nname: no\nid: 007\nflag: true\nnothing:\nbase: &b {a: 1}\nmore: {<<: *b}\n"
)
CONTENT = {"rate": 1e-4, "steps": 10, "name": "no", "id": "007", "flag": True, "nothing": None}
CONTENT |= {"base": {"a": 1}, "more": {"a": 1}}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "my cónfig.yaml"

    def write_and_read(data):
        path.write_bytes(data)
        return config_files.read_yaml(str(path))

    return write_and_read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_yaml_reads_the_same_however_it_was_saved(read, encoding, line_end):
    assert read(TEXT.replace("\n", line_end).encode(encoding)) == CONTENT


def alias_bomb():
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["k0: &k0 [x]", *levels]).encode()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a: 1\nb: [\n", "line 3"),
        (b"a: 1\na: 2\n", "line 2: a is given a second time"),
        (b"a:1\n", "space after each colon"),
        (b"a: 1\nb: caf\xe9\n", "line 2: this is not UTF-8"),
        (b"a: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        (codecs.BOM_UTF8 + b"#" * config_files.MAX_BYTES, "limit of 1 MiB"),
        (b"a: " + b"[" * 100_000, "limit of 50 levels"),
        (alias_bomb(), "limit of 100,000 values"),
        (b"a: &a [*a]", "inside its own value"),
        (b'{"a": "\\ud83d"}', "half of a character"),
    ],
    ids=range(10),
)
def test_bad_and_oversized_files_are_refused(read, data, message):
    with pytest.raises(UsageError, match=message):
        read(data)


KEYS = st.text("abc_ é\U0001f468", min_size=1, max_size=5)
VALUES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | KEYS


@given(
    st.dictionaries(KEYS, st.recursive(VALUES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)))
)
def test_json_reads_as_json_does(read, content):
    assert read(json.dumps(content).encode()) == content


@given(st.binary() | st.text("ab1:-[]{}&*!<|>?,#'\" \n").map(str.encode))
def test_any_bytes_give_a_mapping_or_a_usage_error(read, data):
    with contextlib.suppress(UsageError):
        assert isinstance(read(data), dict)
