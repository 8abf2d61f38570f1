"""`keras` and `tf.keras` under the runner, against Keras 2.2.4 and TensorFlow 1.15.5.

docs/keras-legacy.md says how the goldens were recorded.
"""

import json
import re

import pytest

from tests.library.test_contrib_values import leaves
from tests.support import processes
from tests.support.runner import PROGRAMS, tf1_run

FOLDER = processes.ROOT / "tests" / "golden" / "keras"
# The golden's name, its program, and the cases of the quick set.
SUITES = {
    "keras": ("keras_values.py", r"Convolution2D\(|'adadelta'|backend|frozen_discr|fit_with|losses_and"),
    "files": ("keras_files.py", r"weights_by_name"),
    "tf_keras": ("tf_keras_values.py", r"loss_functions|GlobalAveragePooling1D|file_of_objects"),
}
GOLDEN = {suite: json.loads((FOLDER / f"{suite}.json").read_text()) for suite in SUITES}


def is_quick(suite, case):
    return bool(re.search(SUITES[suite][1], case))


@pytest.fixture(scope="module")
def computed(tmp_path_factory):
    """Returns a function that runs all the quick cases, or all the others, in one process, once."""
    folders = {}

    def of(suite, quick):
        if quick not in folders:
            folders[quick] = folder = tmp_path_factory.mktemp("keras")
            commands = [
                [str(PROGRAMS / program), str(folder / name), cases if quick else f"^(?!.*({cases}))"]
                for name, (program, cases) in SUITES.items()
            ]
            (folder / "all.py").write_text(
                f"import runpy, sys\nsys.path.insert(0, {str(PROGRAMS)!r})\n"
                f"for sys.argv in {commands!r}: runpy.run_path(sys.argv[0], run_name='__main__')"
            )
            tf1_run(folder / "all.py")
        return json.loads((folders[quick] / suite).read_text())

    return of


@pytest.mark.parametrize(
    ("suite", "case"),
    [
        pytest.param(suite, case, marks=[] if is_quick(suite, case) else [pytest.mark.slow])
        for suite, cases in GOLDEN.items()
        for case in cases
    ],
)
def test_values_gradients_and_names_are_those_of_the_old_release(computed, suite, case):
    result = computed(suite, is_quick(suite, case))[case]
    assert not isinstance(result, str), result  # A traceback.
    assert leaves(result) == {
        path: pytest.approx(leaf, rel=1e-4, abs=2e-6) if isinstance(leaf, float) else leaf
        for path, leaf in leaves(GOLDEN[suite][case]).items()
    }


@pytest.mark.slow
def test_errors_files_and_devices():
    assert tf1_run(PROGRAMS / "keras_without_golden.py").stdout == ""
