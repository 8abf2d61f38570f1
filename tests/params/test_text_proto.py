import codecs

import numpy as np
import pytest
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st

from estimators import UsageError
from params import text_proto

SCHEMA = text_proto.Schema(
    """
    Job:  # A comment.
        steps=100  rate=0.1  tiny=1e-8  fast=true  name="a # b"  epochs:uint=2  exact:double=0.1
        height,width=-1  path:string  sizes:[int]  stages:[Stage]  inner:Job
        loss:Loss  other_loss:Loss=FOCAL  method:Method
        optimizer(momentum:Stage
                  adam,lamb:Empty)  after=1
    Empty:
    """,
    """
    Stage:  decay=0.9
    Loss = NONE SIGMOID FOCAL
    Method = NONE=3 AREA
    """,
)


def parse(text):
    return text_proto.merge(text, SCHEMA["Job"](), "job.config")


def test_defaults_have_their_declared_types():
    job = parse("")
    assert (job.steps, job.fast, job.name, job.epochs, job.height, job.width) == (
        100,
        True,
        "a # b",
        2,
        -1,
        -1,
    )
    assert (job.rate, job.tiny, job.exact) == (float(np.float32(0.1)), float(np.float32(1e-8)), 0.1)
    names = [text_proto.enum_name(job, field) for field in ("loss", "other_loss", "method")]
    assert names == ["NONE", "FOCAL", "NONE"]
    assert parse("method: AREA").method == 4


def test_merging_replaces_scalars_and_oneofs_and_extends_lists():
    job = parse("steps: 1 steps: 2 sizes: [1, 2] momentum {} stages { decay: 0.3333 }")
    text_proto.merge("sizes: 3 lamb {} after: 5", job, "override")
    assert (job.steps, job.sizes, job.WhichOneof("optimizer")) == (2, [1, 2, 3], "lamb")
    assert job.stages[0].decay == float(np.float32(0.3333))


@pytest.mark.parametrize("declaration", ["A: b:Missing", "A: b", "A: b=1 b=2", "A b=1", "A: b:int=x"])
def test_a_wrong_schema_is_refused(declaration):
    with pytest.raises(ValueError, match="schema"):
        text_proto.Schema(declaration)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stepz: 1", "Job has no field stepz. Did you mean steps?"),
        ("decay: 1", "It is a field of momentum, stages"),
        ("loss: sigmod", "Did you mean SIGMOID?"),
        ("loss: 'FOCAL'", "without quotes"),
        ("loss: 7", "7 is not one of NONE, SIGMOID, FOCAL"),
        ("steps: 1.5", "a whole number"),
        ("epochs: -1", "out of range"),
        ("rate: fast", "a number"),
        ("path: “a”", "straight quotes"),
        ("path: 'a", "closing quote"),
        ("steps = 1", 'expected ":"'),
        ("inner {", "Add the missing }"),
        ("}", "closes nothing"),
        ("inner {" * 5000, "limit of 50 levels"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_gets_its_line_and_a_fix(line, message):
    with pytest.raises(UsageError) as caught:
        parse(f"# {{\nfast: false\n{line}\n")
    assert str(caught.value).startswith("job.config, line 3: ")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "path",
    [
        r"C:\Users\new\train.record",
        r"data\train.record",
        r"a\b\f\r\v\n",
        r"data\2019\x64",
        r"data\2019",
        r"data\101",
        r"\\server\share\x",
        "C:\\data\\",
        r"D:\日本\é\units",
    ],
)
def test_windows_paths_are_read_as_typed_or_as_escaped(path):
    assert parse(f'inner {{ path: "{path}" }}').inner.path == path
    assert parse("path: '{}'".format(path.replace("\\", "\\\\"))).path == path


@pytest.mark.parametrize("written", [r"caf\303\251 \"x\"", r"caf\xc3\xa9 \"x\"", r"caf\u00e9 \"x\""])
def test_real_escapes_keep_their_meaning(written):
    assert parse(f'path: "{written}"').path == 'café "x"'


@given(st.text(st.sampled_from("\\\"'#{tnux023") | st.characters(exclude_categories=["Cc", "Cs"])))
def test_whatever_protobuf_writes_is_read_back(text):
    job = SCHEMA["Job"](path=text)
    assert parse(text_proto.to_text(job)) == job
    assert parse(text_format.MessageToString(job, as_utf8=False)) == job


@given(st.lists(st.sampled_from([*"{}<>[]:\"'\\\n#-1é\0", "path", "inner", "steps", "loss", "rate", " "])))
def test_any_text_parses_or_is_a_usage_error(pieces):
    try:
        parse("".join(pieces))
    except UsageError as error:
        problem = str(error)
    else:
        return
    assert problem.startswith("job.config, line ")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    path = tmp_path / "job.config"
    path.write_bytes(codecs.encode("# é\r\npath: 'é'\r\nsteps: 3\r\n", encoding))
    assert text_proto.read(str(path), SCHEMA["Job"]()) == SCHEMA["Job"](path="é", steps=3)


def test_oversized_text_is_refused():
    with pytest.raises(UsageError, match="over the limit of 1 MiB"):
        parse("sizes: 1\n" * 200_000)
