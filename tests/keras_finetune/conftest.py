import sys

import pytest
import tensorflow as tf

from tests.keras_finetune.support import tiny_backbone


@pytest.fixture(autouse=True)
def replace_downloader(monkeypatch, tmp_path):
    """No test reaches the network or the user's Keras cache. Call it with a stand-in for `urlretrieve`."""
    module = sys.modules[tf.keras.utils.get_file.__module__]
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / ".keras"))
    (tmp_path / ".keras").mkdir()

    def replace(downloader):
        monkeypatch.setattr(module, "urlretrieve", downloader)

    replace(lambda *args: pytest.fail("A test reached for Keras's download without replacing it."))
    return replace


@pytest.fixture
def tiny():
    with tiny_backbone():
        yield
