"""Keeping n checkpoints and the best one, and evaluating all that are kept."""

import pathlib

import pytest
import tensorflow.compat.v1 as tf

import estimators
from estimators import Evaluation, UsageError
from examples.softmax_regression.__main__ import main
from tests.support import tiny_program
from tests.support.model_dirs import checkpoint_steps, eval_lines, flip_last_byte


def distance_from(target):
    """The weight passes 0.3, 0.57, 0.81 and 1.03 in its first four steps."""

    def model_fn(features, labels, mode, params):
        spec = tiny_program.model_fn(features, labels, mode, params)
        (weight,) = tf.trainable_variables()
        error = tf.abs(weight - target)
        metrics = {"error": error, "closeness": -error, "broken": error * float("nan")}
        return spec._replace(eval_metric_ops={name: tf.metrics.mean(each) for name, each in metrics.items()})

    return model_fn


def evaluate_all(model_dir, target, metric):
    estimator = tf.estimator.Estimator(distance_from(target), model_dir)
    evaluation = Evaluation(tiny_program.eval_input, keep_best=metric, settings={"target": target})
    estimators.evaluate_continuously(estimator, [evaluation], timeout=0, every_checkpoint=True)
    return checkpoint_steps(f"{model_dir}/best")


@pytest.fixture
def four_steps(model_dir):
    tiny_program.train(model_dir, 4, save_steps=1)
    return model_dir


@pytest.mark.parametrize("metric", ["error", "closeness"])
def test_the_best_is_copied_and_is_scored_anew_when_the_question_changes(four_steps, metric):
    assert evaluate_all(four_steps, 0.6, metric) == [2]
    assert [line["global_step"] for line in eval_lines(four_steps)] == [1, 2, 3, 4]
    kept = tf.train.load_variable(f"{four_steps}/best", "w")
    assert kept == pytest.approx([tiny_program.weight_after(2)])
    assert evaluate_all(four_steps, 0.9, metric) == [3]


def test_a_damaged_checkpoint_is_skipped_and_nan_is_never_best(four_steps, capsys):
    flip_last_byte(f"{four_steps}/model.ckpt-2.data-00000-of-00001")
    assert evaluate_all(four_steps, 0.6, "broken") == []
    assert [line["global_step"] for line in eval_lines(four_steps)] == [1, 3, 4]
    assert capsys.readouterr().err.count("Skipping it") == 1
    with pytest.raises(UsageError, match=r"the evaluation gives .*closeness.* Did you mean error\?"):
        evaluate_all(four_steps, 0.6, "eror")


def test_a_program_keeps_them_and_a_resume_remembers_the_flags(data_dir, model_dir):
    common = [f"--data_dir={data_dir}", f"--model_dir={model_dir}", "--train_steps_per_eval=1"]
    keeping = ["--keep_checkpoint_max=2", "--keep_best_checkpoint=loss"]
    main([*common, *keeping, "--image_size=1", "--batch_size=4", "--train_steps=1"])
    main([*common, "--train_steps=3"])
    assert checkpoint_steps(model_dir) == [2, 3]
    lowest = min(eval_lines(model_dir), key=lambda line: line["loss"])
    assert checkpoint_steps(f"{model_dir}/best") == [lowest["global_step"]]

    main([*common[:2], "--mode=eval", f"--checkpoint_path={model_dir}/best"])
    assert eval_lines(model_dir)[3:] == [pytest.approx(lowest)]

    pathlib.Path(model_dir, "eval_results.jsonl").unlink()
    main([*common[:2], "--mode=eval", "--run_once", "--eval_all_checkpoints"])
    assert [line["global_step"] for line in eval_lines(model_dir)] == [2, 3]
    with pytest.raises(UsageError, match="either --checkpoint_path or --eval_all_checkpoints"):
        main([*common[:2], "--mode=eval", f"--checkpoint_path={model_dir}", "--eval_all_checkpoints"])


def test_checkpoints_that_a_user_put_in_the_best_folder_stay(four_steps):
    best = pathlib.Path(four_steps, "best")
    best.mkdir()
    (best / "model.ckpt-77.index").write_text("the user's")
    evaluate_all(four_steps, 3, "loss")
    assert (best / "model.ckpt-77.index").exists()
