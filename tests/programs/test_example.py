"""What a program gets from the `Program` interface, shown on the example."""

import json
import os
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimators
from bin.common import command_line
from estimators import UsageError
from examples.softmax_regression.__main__ import main
from params.fields import setting
from params.inception import InceptionParams
from tests.support.images import read_split, record, write_shard
from tests.support.model_dirs import checkpoint_steps, eval_lines, snapshot


def run(data_dir, model_dir, *arguments):
    main([f"--data_dir={data_dir}", f"--model_dir={model_dir}", *arguments])


@pytest.fixture(scope="module")
def run_dir(data_dir, tmp_path_factory):
    path = tmp_path_factory.mktemp("example") / "run"
    recipe = ["--image_size=1", "--batch_size=4", "--learning_rate=1", "--random_seed=1"]
    run(data_dir, path, *recipe, "--train_steps=30", "--train_steps_per_eval=10")
    return path


@pytest.fixture
def trained(run_dir, model_dir):
    return shutil.copytree(run_dir, model_dir)


def test_it_learns_and_its_loss_is_the_mean_over_examples(run_dir, data_dir):
    examples = read_split(data_dir, "validation")
    images = [tf.io.decode_jpeg(example["image/encoded"].bytes_list.value[0]) for example in examples]
    labels = [example["image/class/label"].int64_list.value[0] for example in examples]
    kernel, bias = (tf.train.load_variable(str(run_dir), f"logits/{name}") for name in ("kernel", "bias"))
    logits = np.array([np.mean(image, (0, 1)) / 255 - 0.5 for image in images]) @ kernel + bias
    loss = np.mean(np.log(np.exp(logits).sum(1)) - logits[range(9), labels])
    assert [line["global_step"] for line in eval_lines(run_dir)] == [10, 20, 30]
    assert eval_lines(run_dir)[-1] == pytest.approx(
        {"global_step": 30, "accuracy": 1, "loss": loss}, rel=0.01
    )


def test_a_resume_keeps_the_saved_settings_and_flags_win(trained, data_dir, capsys):
    run(data_dir, trained, "--mode=train", "--train_steps=32", "--batch_size=2")
    assert (
        "As the checkpoint was trained: num_classes=4, image_size=1, learning_rate=1.0."
        in capsys.readouterr().err
    )
    saved = estimators.load_settings(trained)
    assert [saved[name] for name in ("image_size", "learning_rate", "batch_size")] == [1, 1, 2]
    assert checkpoint_steps(trained)[-1] == 32


def test_an_evaluator_stops_at_the_saved_last_step_and_scores_only_new_data(trained, data_dir, tmp_path):
    run(data_dir, trained, "--mode=eval")
    run(shutil.copytree(data_dir, tmp_path / "other"), trained, "--mode=eval")
    assert [line["global_step"] for line in eval_lines(trained)] == [10, 20, 30, 30]


def test_a_warm_start_takes_the_weights(run_dir, data_dir, model_dir):
    still = ["--image_size=1", "--learning_rate=1e-30", "--train_steps=1", "--mode=train"]
    run(data_dir, model_dir, *still, f"--warm_start_from={run_dir}")
    np.testing.assert_array_equal(
        *(tf.train.load_variable(str(d), "logits/kernel") for d in (model_dir, run_dir))
    )


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--image_size=2", "image_size is 2 but was 1"),
        ("--run_once", "--run_once does nothing in train_and_eval mode. Use --mode=eval."),
        ("--checkpoint_path=a", r"--checkpoint_path does nothing in train_and_eval mode. Use --mode=eval\.$"),
        ("--data_dir=", "--mode=train_and_eval needs --data_dir"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(trained, data_dir, argument, message):
    before = snapshot(trained)
    with pytest.raises(UsageError, match=message):
        run(data_dir, trained, "--train_steps=31", argument)
    assert snapshot(trained) == before


def test_a_trainer_warns_of_an_evaluators_flags(trained, data_dir, capsys):
    run(data_dir, trained, "--train_steps=30", "--eval_timeout=0")
    assert "warning: --eval_timeout does nothing in train_and_eval mode." in capsys.readouterr().err


def test_a_bad_record_is_named_before_training(tmp_path, model_dir):
    write_shard(tmp_path / "train-0", [record(1), record(1, b"junk")])
    with pytest.raises(UsageError, match="train-0, record 2"):
        run(tmp_path, model_dir)
    assert not os.path.exists(model_dir)


def test_a_misspelt_rule_fails_where_it_is_declared():
    with pytest.raises(ValueError, match="resume is 'training'"):
        setting(1, "A number.", resume="training")


@pytest.mark.parametrize(("job", "mode"), [("evaluator", "train_and_eval"), ("chief", "train")])
def test_a_clusters_evaluator_evaluates_although_its_flags_say_train(monkeypatch, job, mode):
    config = {
        "cluster": {"chief": ["localhost:1"], "worker": ["localhost:2"]},
        "task": {"type": job, "index": 0},
    }
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    arguments = ["--mode=train", "--data_dir=records", "--model_dir=run"]
    assert command_line.parse(InceptionParams, arguments, None).flags.mode == mode
