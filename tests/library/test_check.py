"""`tf1-run --check`. One process checks everything, because looking names up changes nothing."""

import ast
import collections
import re

import pytest

from estimators.legacy.check import guards, sources
from tests.support import processes
from tests.support.runner import PROGRAMS, write

SOURCES = {
    "src/a.py": """\
        import tensorflow as tf
        from tensorflow.contrib import kafka, slim
        open("ran", "w")
        forest = tf.contrib.tensor_forest
        def build(slim):
            slim.anything(tf.flags.FLAGS.my_flag, forest.client.random_forest, tf.reduce_meen(1))
    """,
    "src/b.py": """\
        import scipy.misc, tensorflow as tf, keras, tensorflow_hub as hub
        from PIL import Image
        from scipy.misc import *
        scipy.misc.imread, scipy.misc.lena, Image.ANTIALIAS, Image.coerce_e, imresize
        tf.contrib.tensor_forest.python, keras.layers.Dense, keras.layers.Merge, hub.Module
    """,
    "src/guarded.py": """\
        import tensorflow as tf
        try:
            scalar = tf.scalar_summary
        except AttributeError:
            scalar = tf.summary.scalar
        try:
            from tensorflow.contrib import kinesis
        except ImportError:
            kinesis = None
        try:
            from tensorflow.contrib import ignite
        except ImportError:
            pass
        kinesis.KinesisDataset, ignite.IgniteDataset
    """,
    "src/starred.py": "from tensorflow.estimator import *\nEstimator, BoostedTreesClassifier",
    "src/old_pb2.py": "DESCRIPTOR = FileDescriptor(serialized_pb=b'')",
    "src/py2.py": "\nprint 'a'",
    "src/env/pyvenv.cfg": "",
    "src/env/b.py": "(",
    "harmless/run.py": "import tensorflow as tf\ntf.nn.deconv2d",
}
DRIVER = """
    import sys
    from bin import run_legacy
    for path in sys.argv[1:]:
        try:
            run_legacy.main(["--check", path])
        except SystemExit as stop:
            print("exit", stop.code)
"""
Report = collections.namedtuple("Report", "sections summary status text")


def parse(text, status):
    """Maps each heading to the first word of each of its problems, and that to its places."""
    *lines, summary = text.splitlines()
    sections = {}
    for heading, body in re.findall(r"^(\S.*)\n((?: .*\n?)+)", "\n".join(lines), re.MULTILINE):
        name = next(word for word in ("fail", "guarded", "1.15", "Handled") if word in heading)
        sections[name] = dict(re.findall(r"^  (\S+).*\n    (.*)", body, re.MULTILINE))
    return Report(sections, summary, int(status), text)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    ranked = (PROGRAMS / "most_used_names.txt").read_text()
    write(folder, {**SOURCES, "driver.py": DRIVER, "ranked.py": f"import numpy, tensorflow\n{ranked}"})
    paths = {
        "src": "src",
        "harmless": "harmless",
        "ranked": "ranked.py",
        "programs": PROGRAMS / "slim_loop.py",
    }
    result = processes.python("driver.py", *paths.values(), cwd=folder)
    assert not (folder / "ran").exists()
    found = re.findall(r"(.*?)exit (\d)\n", result.stdout, re.DOTALL)
    assert len(found) == len(paths), result.stderr
    return {name: parse(*report) for name, report in zip(paths, found, strict=True)}


def test_each_missing_name_is_listed_once_with_its_places(reports):
    failing = dict(reports["src"].sections["fail"])
    for name in ("tensorflow_hub", "tensorflow_hub.Module"):  # Unless the extra is installed.
        if failing.pop(name, None):
            assert "tensorflow-hub 0.15.0" in reports["src"].text
    assert failing == {
        "tf.contrib.kafka": "src/a.py:2",
        "tf.contrib.tensor_forest": "src/a.py:4, src/a.py:6, src/b.py:5",
        "PIL.Image.coerce_e": "src/b.py:4",
        "scipy.misc.lena": "src/b.py:4",
        "tf.contrib.ignite": "src/guarded.py:14",
        "tf.estimator.BoostedTreesClassifier": "src/starred.py:2",
        "This": "src/py2.py:2",
    }
    assert reports["src"].summary == f"{len(reports['src'].sections['fail'])} problems in 6 files."
    assert reports["src"].status == 1


def test_names_that_are_guarded_or_were_never_there_stand_apart(reports):
    sections = reports["src"].sections
    assert sections["guarded"] == {
        "tf.scalar_summary": "src/guarded.py:3",
        "tf.contrib.kinesis": "src/guarded.py:7, src/guarded.py:14",
        "tf.contrib.ignite": "src/guarded.py:11",
    }
    assert sections["1.15"] == {"tf.reduce_meen": "src/a.py:6", "keras.layers.Merge": "src/b.py:5"}
    assert "Did you mean reduce_mean?" in reports["src"].text
    assert sections["Handled"] == {"An": "src/old_pb2.py:1"}


def test_only_what_will_fail_sets_the_exit_status(reports):
    assert reports["harmless"][:3] == (
        {"1.15": {"tf.nn.deconv2d": "harmless/run.py:2"}},
        "0 problems in 1 file.",
        0,
    )
    assert reports["programs"][:3] == ({}, "0 problems in 1 file.", 0)


def test_the_most_used_names_are_supplied(reports):
    missing = {name for section in reports["ranked"].sections.values() for name in section}
    assert missing == {
        "tf.contrib.tpu.python.tpu.session_support.RestartComputation",
        "tf.contrib.cloud",
        "tf.contrib.distribute.TPUStrategy",
    }


def test_a_script_is_checked_with_what_it_imports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"app/run.py": "import os, run\nfrom net import model", "app/unused.py": "", "app/net/ops.py": ""}
    write(tmp_path, {**files, "app/net/__init__.py": "", "app/net/model.py": "from . import ops"})
    paths = [source.path for source in sources.read("app/run.py")]
    assert paths == ["app/run.py", "app/net/__init__.py", "app/net/model.py", "app/net/ops.py"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("try: a = tf.x\nexcept: a = 1", True),
        ("try: train(tf.x)\nexcept Exception: stop()", False),
        ("try: train(tf.x)\nexcept (KeyError, AttributeError): other()", True),
        ("try: a = tf.x\nexcept ImportError: a = 1", False),
        ("try: a = tf.x\nexcept AttributeError: raise SystemExit", False),
        ("a = tf.x if hasattr(tf, 'x') else 1", True),
        ("if Version(keras.__version__) < 2: tf.x", True),
        ("if flags.resnet_version == 1: tf.x", False),
    ],
)
def test_a_use_is_guarded_only_if_the_program_can_go_on_without_it(source, expected):
    tree = ast.parse(source)
    (use,) = (node for node in ast.walk(tree) if getattr(node, "attr", None) == "x")
    assert (use in guards.Guards(tree).guarded) == expected
