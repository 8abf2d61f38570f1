import pytest

from bin import make_records
from tests.support.images import COLOURS, encode, patch, write_class_folders, write_file

SOURCE_COLOURS = {"=1+1": (250, 250, 250), "grün, hell": (120, 250, 120), **COLOURS}


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    """`source` has 5 classes, counted from 0. `target` has 3, counted from 1, and 6 images to score."""
    root = tmp_path_factory.mktemp("l2tl data")
    for name, colour in SOURCE_COLOURS.items():
        for number in range(4):
            write_file(root / "many" / name / f"{number}.png", encode(patch(colour, number)))
    write_class_folders(root / "few", per_class=8)
    make_records.main([f"--input_dir={root}/many", f"--output_dir={root}/source", "--first_label=0"])
    fractions = ["--validation_fraction=0.25", "--l2l_valid_fraction=0.34"]
    make_records.main([f"--input_dir={root}/few", f"--output_dir={root}/target", *fractions])
    return root
