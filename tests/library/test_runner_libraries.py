"""NumPy, SciPy, Pillow, protobuf and child processes under `tf1-run`. Few of these need TensorFlow."""

import importlib.metadata
import json
import os

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, text_format

from estimators.legacy import advice
from tests.support import processes
from tests.support.runner import PROGRAMS, RUNNER, tf1_run, write

GOLDEN = json.loads((processes.ROOT / "tests" / "golden" / "libraries.json").read_text())
IS_NUMPY_2 = not np.__version__.startswith("1.")


@pytest.fixture(scope="module")
def library_values():
    return tf1_run(PROGRAMS / "library_values.py")


@pytest.mark.parametrize("case", GOLDEN)
def test_the_libraries_give_the_values_of_their_old_releases(library_values, case):
    assert json.loads(library_values.stdout)[case] == GOLDEN[case]


def test_numpy_2_is_announced_in_one_line(library_values):
    lines = library_values.stderr.splitlines()
    assert len(lines) == IS_NUMPY_2
    assert all(np.__version__ in line and '".[legacy]"' in line for line in lines)


@pytest.mark.skipif(np.__version__.startswith("1.23."), reason="NumPy refuses it from 1.24 on.")
def test_numpy_still_refuses_a_ragged_list_from_a_current_library(tmp_path):
    library = "import numpy as np\ndef convert(rows):\n    return np.asarray(rows)"
    write(tmp_path, {"run.py": "import new; new.convert([[1], [2, 3]])", "new.py": library})
    result = processes.python(*RUNNER, "--tf2_packages=new", "run.py", cwd=tmp_path)
    assert "inhomogeneous shape" in result.stderr


def serialized(text):
    return text_format.Parse(text, descriptor_pb2.FileDescriptorProto()).SerializeToString()


COLOUR = serialized("""
    name: "shop/colour.proto" package: "shop"
    enum_type { name: "Colour" value { name: "RED" number: 1 } value { name: "BLUE" number: 2 } }
""")
SHELF = serialized("""
    name: "shop/shelf.proto" package: "shop" dependency: "shop/colour.proto"
    message_type {
        name: "Shelf"
        field { name: "row" number: 1 type: TYPE_INT32 label: LABEL_OPTIONAL default_value: "7" }
        field { name: "colour" number: 2 type: TYPE_ENUM type_name: ".shop.Colour" label: LABEL_OPTIONAL }
        nested_type { name: "Box" }
    }
""")
OLD_PROTOS = {
    "shop/__init__.py": "",
    # As protoc 2.5 wrote it, with the bytes in a str.
    "shop/colour_pb2.py": f"""
        from google.protobuf import descriptor as _descriptor
        DESCRIPTOR = _descriptor.FileDescriptor(name="shop/colour.proto", serialized_pb={repr(COLOUR)[1:]})
        _COLOUR = _descriptor.EnumDescriptor(name="Colour", full_name="shop.Colour")
    """,
    "shop/shelf_pb2.py": f"""
        _b = lambda text: text.encode("latin1")
        from google.protobuf import descriptor as _descriptor, message as _message
        from shop import colour_pb2
        DESCRIPTOR = _descriptor.FileDescriptor(name="shop/shelf.proto", serialized_pb=_b({repr(SHELF)[1:]}))
        _SHELF = _descriptor.Descriptor(name="Shelf", full_name="shop.Shelf")
        _SHELF.fields_by_name["colour"].enum_type = colour_pb2._COLOUR
        class Shelf(_message.Message):
            DESCRIPTOR = _SHELF
        class ShopStub:
            request = Shelf
    """,
}


def test_the_files_of_an_old_protoc_are_imported(tmp_path):
    program = """
        import pickle
        from shop import colour_pb2, shelf_pb2
        shelf = pickle.loads(pickle.dumps(shelf_pb2.ShopStub.request(colour=colour_pb2.BLUE)))
        print(shelf.row, shelf.SerializeToString(), colour_pb2.Colour.Name(1), shelf.Box.DESCRIPTOR.full_name)
    """
    write(tmp_path, {"run.py": program, **OLD_PROTOS})
    assert "TypeError" in processes.python("run.py", cwd=tmp_path).stderr
    assert tf1_run("run.py", cwd=tmp_path).stdout == "7 b'\\x10\\x02' RED shop.Shelf.Box\n"


PARENT = """
    import multiprocessing, subprocess, sys
    import numpy as np

    def work(n):
        return np.product([n, 2])

    if __name__ == "__main__":
        for method in ("spawn", "forkserver"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(*pool.map(work, [3]), flush=True)
        subprocess.run([sys.executable, "child.py"], check=True)
        subprocess.run([sys.executable, "-m", "bin.run_legacy", "--tf2_packages=own", "nested.py"])
"""
CHILD = """
    import params, sys, tensorflow as tf, library
    print(tf.__version__, tf.Session().run(tf.ones([])), hasattr(library.tf, "Session"))
    print(params.WHOSE, sys.customized)
"""
NESTED = """
    from estimators.legacy import audience
    print(audience.is_tf1_code({"__name__": "own"}), audience.is_tf1_code({"__name__": "library"}))
"""


def test_child_processes_get_the_runner_and_its_options(tmp_path):
    files = {"parent.py": PARENT, "child.py": CHILD, "nested.py": NESTED, "params.py": "WHOSE = 'user'"}
    write(tmp_path, {**files, "library.py": "import tensorflow as tf"})
    write(tmp_path, {"site/sitecustomize.py": "import sys; sys.customized = 'too'"})
    env = {"PYTHONPATH": os.pathsep.join([str(processes.ROOT), str(tmp_path / "site")])}
    result = tf1_run("--tf2_packages=library", "parent.py", cwd=tmp_path, env=env)
    assert result.stdout == "6\n6\n1.15.5 1.0 False\nuser too\nFalse True\n"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("print 'a'", "lib2to3"),
        ("{}.iteritems()", "lib2to3"),
        ("raise AttributeError(\"module 'tensorflow_hub' has no attribute 'Module'\")", "hub 0.15.0"),
        pytest.param(
            "np.uint8(3) * 256", "NumPy 1.26", marks=pytest.mark.skipif(not IS_NUMPY_2, reason="It is 768.")
        ),
        ("1 / 0", None),
    ],
)
def test_a_known_error_gets_advice(code, expected):
    with pytest.raises((SyntaxError, AttributeError, ArithmeticError)) as caught:
        exec(code, {"np": np})
    lines = list(advice.about([caught.value], []))
    assert [expected in line for line in lines] == ([True] if expected else [])


def has_hub_module():
    return any(found.version == "0.15.0" for found in importlib.metadata.distributions(name="tensorflow-hub"))


@pytest.mark.skipif(
    not has_hub_module() and not os.environ.get("REQUIRE_LEGACY_EXTRA"), reason='It needs the extra "legacy".'
)
def test_the_legacy_extra_gives_hub_modules_and_numpy_1(tmp_path):
    program = """
        import numpy as np, tensorflow as tf, tensorflow_hub as hub
        def triple():
            x = tf.placeholder(tf.float32, [None])
            hub.add_signature(inputs=x, outputs=x * tf.get_variable("w", initializer=3.0))
        with tf.Graph().as_default(), tf.Session() as session:
            module = hub.Module(hub.create_module_spec(triple), trainable=True)
            step = tf.train.GradientDescentOptimizer(0.5).minimize(module([1.0]))
            session.run(tf.global_variables_initializer())
            session.run(step)
            module.export("module", session)
        result = hub.Module("module")([2.0])
        print(float(tf.train.MonitoredSession().run(result)), np.uint8(200) * 2, np.uint8(3) * 256)
    """
    write(tmp_path, {"run.py": program})
    result = tf1_run("run.py", cwd=tmp_path)
    assert result.stdout == "5.0 400 768\n"
    assert "tf1-run:" not in result.stderr
