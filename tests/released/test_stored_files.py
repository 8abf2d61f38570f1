"""What a release wrote opens today: model directories, records and exports. See `stored_files.py`."""

import json
import pathlib
import re
import tarfile

import numpy as np
import pytest
import tensorflow as tf

from tests.released import stored_files
from tests.released.stored_files import DETECTION, DRAWING, INCEPTION, KERAS, L2TL, LAG, run
from tests.support.model_dirs import checkpoint_steps, eval_lines

ARCHIVES = sorted(pathlib.Path(stored_files.__file__).parent.glob("stored-*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name, autouse=True)
def unpacked(request, tmp_path, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    monkeypatch.chdir(tmp_path)


def assert_same_scores(model_dir):
    released, today = eval_lines(model_dir)
    assert today.pop("name", None) == released.pop("name", None)
    assert today == pytest.approx(released, rel=1e-4)


@pytest.mark.parametrize(
    ("command", "model_dir", "longer", "steps"),
    [
        pytest.param(INCEPTION, "inception", "--train_steps=4", [3, 4], marks=pytest.mark.slow),
        pytest.param(L2TL, "l2tl", "--train_steps=4", [3, 4], marks=pytest.mark.slow),
        (KERAS, "keras", "", [1, 2]),
        pytest.param(DETECTION, "detection", "--num_train_steps=41", [40, 41], marks=pytest.mark.slow),
    ],
    ids=["inception", "l2tl", "keras", "detection"],
)
def test_a_model_directory_scores_the_same_and_resumes(command, model_dir, longer, steps, capsys):
    run(f"{command} --mode=eval --run_once")
    assert_same_scores(model_dir)
    config = pathlib.Path("keras.yaml")
    config.write_text(config.read_text().replace("num_epochs: 1", "num_epochs: 2"))
    run(f"{command} --mode=train {longer}")
    assert checkpoint_steps(model_dir) == steps
    assert not re.search("warning: (?!The source and the target are the same)", capsys.readouterr().err)


@pytest.mark.slow
def test_a_lag_run_scores_the_same_and_resumes(capsys):
    run_dir = stored_files.lag_run()
    run(f"lag_evaluate --ckpt={run_dir} --dataset=photos")
    assert_same_scores(run_dir)
    run(f"{LAG} --total_kimg=2 --keep_checkpoint_max=1")
    assert "Resume step 4 " in (log := capsys.readouterr().err)
    assert checkpoint_steps(run_dir / "tf/stage_1") == [8]
    assert "warning" not in log


def test_a_detectors_export_gives_the_same_boxes():
    run(f"{DRAWING} --output_dir=today")
    released, today = (
        json.loads(pathlib.Path(folder, "detections.jsonl").read_text())["detections"]
        for folder in ("drawn", "today")
    )
    assert [found["name"] for found in today] == [found["name"] for found in released]
    np.testing.assert_allclose(
        *([[found["score"], *found["box"]] for found in each] for each in (today, released)), atol=2e-4
    )


def test_a_classifiers_export_gives_the_recorded_loss():
    (export,) = pathlib.Path("keras_export").iterdir()
    paths = sorted(pathlib.Path("keras_photos/valid").glob("*/*.png"))
    signature = tf.saved_model.load(str(export)).signatures["serving_default"]
    outputs = signature(image_bytes=tf.constant([path.read_bytes() for path in paths]))
    labels = (export / "assets.extra/labels.txt").read_text().split()
    right = outputs["probabilities"].numpy()[range(3), [labels.index(path.parent.name) for path in paths]]
    assert -np.log(right).mean() == pytest.approx(eval_lines("keras")[0]["loss"], rel=1e-3)
