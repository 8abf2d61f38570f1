import pytest

from bin import model_tpu_main
from tests.detection import tiny, tiny_rcnn


@pytest.fixture(scope="session")
def config_path(tmp_path_factory):
    return tiny.write_project(tmp_path_factory.mktemp("detection données"))


@pytest.fixture
def short_trunk():
    with tiny.short_trunk():
        yield


@pytest.fixture(scope="session")
def trained(tmp_path_factory, config_path):
    """A finished run of the short trunk, evaluated at its last step. Tests only read it."""
    model_dir = tmp_path_factory.mktemp("trained")
    arguments = [f"--pipeline_config_path={config_path}", f"--model_dir={model_dir}", "--random_seed=1"]
    with tiny.short_trunk():
        model_tpu_main.main([*arguments, "--mode=train_and_eval"])
    return model_dir


@pytest.fixture(scope="session")
def rcnn_config(tmp_path_factory):
    return tiny_rcnn.write_project(tmp_path_factory.mktemp("rcnn"))


@pytest.fixture
def short_backbone():
    with tiny_rcnn.short_backbone():
        yield
