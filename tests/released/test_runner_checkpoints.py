"""Checkpoints that users' programs saved under an earlier release's runner."""

import pathlib

import pytest

from tests.support import processes
from tests.support.runner import RUNNER, tf1_run

HERE = pathlib.Path(__file__).parent
RESTORE = (HERE / "keras_checkpoint.py", "restore", HERE / "keras-0.1.0" / "model")
OUTPUT_IN_0_1_0 = 0.01157998


@pytest.mark.slow
def test_keras_layers_saved_by_name_restore_with_the_option_that_the_error_names():
    assert "tf1-run --current_keras" in processes.python(*RUNNER, *RESTORE).stderr
    assert float(tf1_run("--current_keras", *RESTORE).stdout) == pytest.approx(OUTPUT_IN_0_1_0, rel=1e-5)
