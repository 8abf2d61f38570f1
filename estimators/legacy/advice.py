"""What the runner tells a user about NumPy 2, and about an error that has ended the program."""

import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from types import ModuleType

from estimators.console import log

_EXTRA = 'the extra "legacy" (in the clone of tf1-estimators: pip install ".[legacy]")'
_FOR_NUMPY_1 = f"For NumPy 1.26, install {_EXTRA}" + (
    " on Python 3.12 or older." if sys.version_info >= (3, 13) else "."
)

HUB = f"TF1's hub.Module and its functions are in tensorflow-hub 0.15.0. Install {_EXTRA}, which has it."
PYTHON_2 = (
    "If this is Python 2 source, convert it with 2to3: python -m lib2to3 -w FILE, on Python 3.12 or older. "
    "Then change each / between integers to //, which 2to3 does not do."
)

_NUMPY_2_ERROR = re.compile(
    r"only 0-dimensional arrays can be converted|Python integer -?\d+ out of bounds for|NumPy 2\.0"
    r"|Unable to avoid copy|module 'numpy[\w.]*' has no attribute|No module named 'numpy\."
    r"|compiled using NumPy 1|numpy\.dtype size changed"
)
_DETECTION_ERROR = re.compile(r"(named '|from ')object_detection\b(?!.*\.py\))")
_KERAS_VARIABLE_ERROR = re.compile(r"Key \S*(kernel|bias|embeddings|gamma|beta)\S* not found in checkpoint")
_HUB_ERROR = re.compile(r"(module|named|from) 'tensorflow_hub'")
_PYTHON_2_ERROR = re.compile(
    r"Missing parentheses in call to|multiple exception types must be parenthesized"
    r"|name '(xrange|unicode|basestring|raw_input|unichr)' is not defined"
    r"|No module named '(cPickle|cStringIO|StringIO|urllib2|Queue|ConfigParser)'"
    r"|'dict' object has no attribute '(iteritems|itervalues|iterkeys|has_key)'"
)


def announce_numpy_2(numpy: ModuleType) -> None:
    """Logs one line if this NumPy computes otherwise than the one that TF1 programs were written for."""
    if _is_numpy_2(numpy):
        log.info(
            "tf1-run: NumPy %s mixes types by other rules than TF1's NumPy: np.uint8(200) * 2 is 144, "
            "not 400. %s",
            numpy.__version__,
            _FOR_NUMPY_1,
        )


def about(errors: Sequence[BaseException], refused_imports: Sequence[str]) -> Iterator[str]:
    """Yields advice on the error that ended a program, which comes first in `errors`, and its causes."""
    text = "\n".join(map(str, errors))
    if _NUMPY_2_ERROR.search(text) and _is_numpy_2(sys.modules.get("numpy")):
        yield f"NumPy 2 refuses some things that TF1's NumPy allowed. {_FOR_NUMPY_1}"
    if _HUB_ERROR.search(text) or _hub_lacks_pkg_resources(errors[0]):
        yield HUB
    if _DETECTION_ERROR.search(text):
        yield (
            "Only the most used modules of object_detection are supplied. For the others, put the research "
            "and research/slim folders of tensorflow/models on PYTHONPATH, with the protos compiled."
        )
    if _KERAS_VARIABLE_ERROR.search(text):
        yield (
            "If tf1-run 0.1.0 or TensorFlow 2 saved this checkpoint from Keras layers, its variables have "
            "other names than in TF1. Run the program with tf1-run --current_keras."
        )
    if "generator raised StopIteration" in text:
        yield (
            "Up to Python 3.6, a StopIteration ended a generator. If this one is in an installed package, "
            "name the package in --tf1_packages. Otherwise, catch the StopIteration in it and return."
        )
    if _PYTHON_2_ERROR.search(text):
        yield PYTHON_2
    for refusal in refused_imports:
        if refusal not in text:
            yield f"Earlier, the program caught this ImportError, which may be the cause: {refusal}"


def _hub_lacks_pkg_resources(error: BaseException) -> bool:
    frames = traceback.extract_tb(error.__traceback__)
    return "pkg_resources" in str(error) and any("tensorflow_hub" in frame.filename for frame in frames)


def _is_numpy_2(numpy: ModuleType | None) -> bool:
    return numpy is not None and not numpy.__version__.startswith("1.")
