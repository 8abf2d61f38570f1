"""Checkpoints in a bucket, where every read is a request and access can be denied."""

import json
import logging
import os
import threading
import uuid

import pytest
import tensorflow.compat.v1 as tf

import estimators
from estimators import files
from estimators.checkpoints import reading
from tests.support import file_operations
from tests.support import tiny_program as tiny

WINDOW_BYTES = 4 << 20  # TensorFlow's gs:// reader fetches 64 MiB. This is to the checkpoint's scale.


def model_fn(features, labels, mode, params):
    for index in range(200):  # 48 MB: as many windows as Inception v4's checkpoint has.
        tf.get_variable(f"Layer_{index}/weights", [60_000], initializer=tf.zeros_initializer())
    return tiny.model_fn(features, labels, mode, params)


def count_fetched_bytes(scratch):
    def train(name, steps, warm_start=None):
        estimator = tf.estimator.Estimator(model_fn, str(scratch / name))
        estimators.train(estimator, estimators.Training(tiny.train_input, steps, warm_start=warm_start))

    def fetched_by(action):
        windows, fetched = {}, []

        def read(operation, path, offset, size):
            if operation == "read" and "model.ckpt" in path:
                start, end = windows.get((path, threading.get_ident()), (0, 0))
                stop = min(offset + size, os.path.getsize(path))
                position = end if start <= offset < end else offset
                while position < stop:
                    start, position = position, min(position + WINDOW_BYTES, os.path.getsize(path))
                    windows[path, threading.get_ident()] = start, position
                    fetched.append(position - start)

        with file_operations.watched(scratch / "run", read):
            action()
        return sum(fetched) / os.path.getsize(scratch / "run/model.ckpt-1.data-00000-of-00001")

    train("run", 1)
    files.is_local, reading.LARGE_BYTES = lambda path: False, WINDOW_BYTES
    evaluation = estimators.Evaluation(tiny.eval_input)
    actions = {
        "warm start": lambda: train("new", 1, estimators.WarmStart(str(scratch / "run"))),
        "resume": lambda: train("run", 2),
        "evaluate": lambda: estimators.evaluate(
            tf.estimator.Estimator(model_fn, str(scratch / "run")), evaluation
        ),
    }
    ratios = {}
    for name, action in actions.items():
        reading._verdicts.clear()
        ratios[name] = fetched_by(action)
    print(json.dumps(ratios))


@pytest.mark.slow
def test_starting_downloads_the_checkpoint_once(tmp_path):
    ratios = json.loads(file_operations.run_watchable(count_fetched_bytes, tmp_path))
    assert all(0.99 < ratio <= 1.5 for ratio in ratios.values()), ratios


@pytest.mark.parametrize("damage", [lambda data: data[:1000], lambda data: data[:-9] + b"\xff" + data[-8:]])
def test_damage_to_a_large_checkpoint_in_a_bucket_still_means_an_older_one(monkeypatch, capsys, damage):
    monkeypatch.setattr(reading, "LARGE_BYTES", 100)
    model_dir = f"ram://{uuid.uuid4().hex}/model"
    tiny.train(model_dir, 4, save_steps=2, width=1000)
    path = f"{model_dir}/model.ckpt-4.data-00000-of-00001"
    content = damage(files.read_bytes(path))
    files.remove(path)
    files.write_atomically(path, content)
    steps = []
    tiny.train(model_dir, 5, [tiny.AfterStep(steps.append)], width=1000)
    assert steps == [3, 4, 5]
    assert "model.ckpt-4 is damaged" in capsys.readouterr().err


@pytest.mark.parametrize("denial", [tf.errors.PermissionDeniedError, tf.errors.UnauthenticatedError])
@pytest.mark.parametrize(
    "command",
    [lambda path: tiny.train(path, 1), lambda path: estimators.wait_for_checkpoint(path, timeout=5)],
)
def test_denied_access_is_explained_and_not_waited_for(monkeypatch, capsys, denial, command):
    def deny(path, *args):
        raise denial(None, None, f"HTTP response code 403 when reading {path}")

    monkeypatch.setattr(logging.getLogger("tensorflow"), "filters", [])
    monkeypatch.setattr(tf.io.gfile, "exists", deny)
    monkeypatch.setattr(files.gfile, "exists", deny)
    with pytest.raises(SystemExit, match="2"):
        estimators.run_command(lambda: command(f"ram://{uuid.uuid4().hex}/model"))
    assert "GOOGLE_APPLICATION_CREDENTIALS" in capsys.readouterr().err
