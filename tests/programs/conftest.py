import pytest

from bin import make_records
from tests.support.images import write_class_folders


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    """21 training and 9 validation images of three colours."""
    photos = write_class_folders(tmp_path_factory.mktemp("photos"), per_class=10)
    directory = tmp_path_factory.mktemp("records")
    make_records.main([f"--input_dir={photos}", f"--output_dir={directory}", "--validation_fraction=0.3"])
    return directory
