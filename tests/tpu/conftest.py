from tests.detection.conftest import config_path
from tests.inception.conftest import data_dir as inception_data
from tests.inception.conftest import photos
from tests.l2tl.conftest import data_dir as l2tl_data

__all__ = ["config_path", "inception_data", "l2tl_data", "photos"]
