import gc
import os

import hypothesis
import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
for name in ("TPU_NAME", "TF_CONFIG"):
    os.environ.pop(name, None)

import estimators  # noqa: E402

estimators.tuning.tune_own_program()
estimators.install()
gc.freeze()  # Otherwise each full collection walks all of TensorFlow's modules.

hypothesis.settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def no_real_tpu_resolver(monkeypatch):
    """The real one would call the cloud's metadata service."""
    import tensorflow.compat.v1 as tf

    def refuse(*args, **kwargs):
        pytest.fail("A test reached for a TPU resolver without replacing it.")

    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", refuse)


@pytest.fixture(autouse=True)
def tuning_on():
    """A command that a test runs in this process may turn it off."""
    yield
    estimators.tuning.tune_own_program()


@pytest.fixture
def model_dir(tmp_path):
    return str(tmp_path / "model")
