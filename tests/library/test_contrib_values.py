"""What `tf.contrib` computes under the runner, against TensorFlow 1.15.5. docs/contrib.md has the method."""

import json
import pathlib

import pytest

from estimators.compat.contrib import table
from tests.support import processes

HERE = pathlib.Path(__file__).parent
GOLDEN = {
    path.stem: json.loads(path.read_text()) for path in sorted(HERE.parent.glob("golden/contrib/*.json"))
}
SLOW = ("legacy_seq2seq", "quantize", "rnn_cells", "seq2seq_options")
QUICK = tuple(module for module in GOLDEN if module not in SLOW)

# TensorFlow 1.15.5 gives no fixed value for these on a CPU. test_contrib.py checks their behaviour.
WITHOUT_GOLDEN = {
    "contrib.cudnn_rnn": "CudnnGRU CudnnLSTM CudnnRNNRelu CudnnRNNTanh",
    "contrib.distribute": "CollectiveAllReduceStrategy MirroredStrategy ParameterServerStrategy",
    "contrib.memory_stats": "BytesInUse MaxBytesInUse",
}


@pytest.fixture(scope="module")
def output_dir(tmp_path_factory):
    """Returns a function that runs a group of modules in one process, once."""
    directories = {}

    def of(modules):
        if modules not in directories:
            directories[modules] = directory = tmp_path_factory.mktemp("contrib")
            program = HERE / "tf1_programs" / "record_contrib_calls.py"
            result = processes.python("-m", "bin.run_legacy", program, directory, *modules)
            assert result.returncode == 0, result.stderr
        return directories[modules]

    return of


def leaves(value, path=""):
    if not isinstance(value, dict | list) or not value:
        return {path: repr(value) if isinstance(value, dict | list) else value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, item in items for key, leaf in leaves(item, f"{path}/{name}").items()}


@pytest.mark.parametrize(
    ("module", "case"),
    [
        pytest.param(module, case, marks=[pytest.mark.slow] if module in SLOW else [])
        for module, cases in GOLDEN.items()
        for case in cases
    ],
)
def test_values_and_variable_names_are_those_of_tensorflow_1_15(output_dir, module, case):
    values = json.loads((output_dir(SLOW if module in SLOW else QUICK) / f"{module}.json").read_text())
    assert values.keys() == GOLDEN[module].keys()
    assert leaves(values[case]) == {
        path: pytest.approx(leaf, rel=1e-4, abs=1e-5) if isinstance(leaf, float) else leaf
        for path, leaf in leaves(GOLDEN[module][case]).items()
    }


def test_every_file_of_cases_has_its_golden():
    files = HERE.glob("tf1_programs/contrib_values/*_cases.py")
    assert {file.stem.removesuffix("_cases") for file in files} == GOLDEN.keys()


@pytest.mark.slow
def test_every_name_that_is_more_than_an_alias_is_called_by_a_case(output_dir):
    called = {
        name for group in (QUICK, SLOW) for name in (output_dir(group) / "called.txt").read_text().split()
    }
    written = {  # ModeKeys has no instances.
        f"{module}.{name}"
        for module, sources in table.PUBLIC.items()
        for source in sources
        if source.path.startswith(table.WRITTEN_HERE)
        for name in source.members
    }
    assert len(written) > 100
    assert written - called - {"contrib.learn.ModeKeys"} == {
        f"{module}.{name}" for module, names in WITHOUT_GOLDEN.items() for name in names.split()
    }
