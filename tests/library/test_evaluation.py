"""Evaluation, prediction and export, on a tiny `model_fn`."""

import pathlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimators
from estimators import Evaluation, UsageError
from estimators.loops import continuous_evaluation
from tests.support import tiny_program as tiny
from tests.support.model_dirs import eval_lines, flip_last_byte, scalars, write_checkpoint

EVALUATION = Evaluation(tiny.eval_input)


def evaluated_steps(model_dir):
    return [line["global_step"] for line in eval_lines(model_dir)]


@pytest.fixture
def while_waiting(monkeypatch):
    """Gives the evaluator a clock that only moves when it sleeps, and runs one action for each sleep."""
    actions = []

    class Clock:
        now = 1000.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds
            if actions:
                actions.pop(0)()

    monkeypatch.setattr(continuous_evaluation, "time", Clock())
    return actions


def test_each_evaluation_is_a_json_line_and_a_summary(model_dir):
    tiny.train(model_dir, 3)
    result = estimators.evaluate(tiny.make_estimator(model_dir), Evaluation(tiny.eval_input, name="held_out"))
    expected = {"global_step": 3, "name": "held_out", "w": 0.813, "input": 1.5, "loss": (3 - 0.813) ** 2 / 2}
    assert eval_lines(model_dir) == [result] == [pytest.approx(expected)]
    assert scalars(f"{model_dir}/eval_held_out")["w"] == {3: pytest.approx(0.813)}


def test_half_a_line_from_a_killed_evaluator_spoils_no_other(model_dir):
    tiny.train(model_dir, 1)
    results = pathlib.Path(model_dir, "eval_results.jsonl")
    results.write_text('{"global_step": 1, "lo')
    estimators.evaluate_continuously(tiny.make_estimator(model_dir), [EVALUATION], last_step=1)
    assert results.read_text().splitlines()[1].startswith('{"global_step": 1, "input": 1.5')


def test_no_checkpoint_is_an_error_for_every_use(model_dir, tmp_path):
    pathlib.Path(model_dir).mkdir()
    estimator = tiny.make_estimator(model_dir)
    for use in (
        lambda: estimators.evaluate(estimator, EVALUATION),
        lambda: list(estimators.predict(estimator, tiny.eval_input)),
        lambda: estimators.export(estimator, str(tmp_path / "export"), tiny.serving_input),
    ):
        with pytest.raises(UsageError, match="holds no checkpoint"):
            use()
    assert [path.name for path in tmp_path.rglob("*")] == ["model"]


def test_an_older_checkpoint_is_used_with_its_own_averages(model_dir, tmp_path):
    tiny.train(model_dir, 8, save_steps=4, keep_averages=True)
    estimator, older = tiny.make_estimator(model_dir, use_averages=True), f"{model_dir}/model.ckpt-4"
    average = pytest.approx(tiny.average_after(4))
    assert tiny.weight_after(4) != average

    assert estimators.evaluate(estimator, EVALUATION, older)["w"] == average
    assert estimator.evaluate(tiny.eval_input, checkpoint_path=older)["w"] == average
    assert next(estimators.predict(estimator, tiny.eval_input, checkpoint_path=older))["w"] == average
    export = estimators.export(
        estimator,
        str(tmp_path / "export"),
        tiny.serving_input,
        checkpoint_path=older,
        extra_files={"a.txt": "é"},
    )
    serve = tf.saved_model.load_v2(export).signatures["serving_default"]
    assert serve(tf.constant([1.0]))["w"].numpy()[0] == average
    assert pathlib.Path(export, "assets.extra", "a.txt").read_text() == "é"
    assert estimators.evaluate(estimator, EVALUATION)["w"] == pytest.approx(tiny.average_after(8))


def test_without_averages_the_raw_weights_are_used_and_it_says_so(model_dir, capsys):
    tiny.train(model_dir, 4)
    result = estimators.evaluate(tiny.make_estimator(model_dir, use_averages=True), EVALUATION)
    assert result["w"] == pytest.approx(tiny.weight_after(4))
    assert "no moving averages" in capsys.readouterr().err


def test_a_model_that_does_not_fit_the_checkpoint_is_explained(model_dir):
    tiny.train(model_dir, 1, width=1)
    with pytest.raises(UsageError, match="width is 2 but was 1"):
        estimators.evaluate(tiny.make_estimator(model_dir, width=2), EVALUATION)


def test_an_example_mean_loss_replaces_the_mean_of_batches(model_dir):
    def model_fn(features, labels, mode):
        metrics = {estimators.EXAMPLE_MEAN_LOSS: tf.metrics.mean(features)}
        return tf.estimator.EstimatorSpec(mode, loss=tf.reduce_mean(features), eval_metric_ops=metrics)

    tiny.train(model_dir, 1)
    uneven = Evaluation(lambda: tf.data.Dataset.from_tensor_slices(np.float32([0, 0, 0, 8])).batch(3))
    assert estimators.evaluate(tf.estimator.Estimator(model_fn, model_dir), uneven) == {
        "global_step": 1,
        "loss": 2,
    }


def test_continuous_evaluation_waits_follows_and_ends_at_the_last_step(model_dir, while_waiting, capsys):
    while_waiting += [lambda steps=steps: tiny.train(model_dir, steps) for steps in (2, 2, 4, 6)]
    estimators.evaluate_continuously(tiny.make_estimator(model_dir), [EVALUATION], last_step=6, timeout=100)
    assert evaluated_steps(model_dir) == [2, 4, 6]
    log = capsys.readouterr().err
    assert "Waiting for a new checkpoint" in log
    assert "last step" in log


def test_the_interval_passes_over_checkpoints_but_never_the_last(model_dir, while_waiting):
    while_waiting += [lambda steps=steps: tiny.train(model_dir, steps) for steps in (1, 2, 3, 4, 5)]
    estimators.evaluate_continuously(
        tiny.make_estimator(model_dir), [EVALUATION], last_step=5, min_interval=3
    )
    assert evaluated_steps(model_dir) == [1, 4, 5]


def test_after_a_restart_it_does_not_repeat_itself(model_dir, while_waiting, capsys):
    tiny.train(model_dir, 2)
    other = Evaluation(tiny.eval_input, name="other")
    for evaluations in ([EVALUATION], [EVALUATION], [EVALUATION, other]):
        estimators.evaluate_continuously(tiny.make_estimator(model_dir), evaluations, timeout=5)
    assert [line.get("name") for line in eval_lines(model_dir)] == [None, "other"]
    assert "No new checkpoint for 5 s" in capsys.readouterr().err


def test_timing_out_before_any_checkpoint_is_an_error(model_dir, while_waiting):
    with pytest.raises(UsageError, match=r"No checkpoint appeared .* within 3 s"):
        estimators.wait_for_checkpoint(model_dir, timeout=3)


def test_a_checkpoint_that_vanishes_is_skipped(model_dir, while_waiting, capsys):
    def vanishing_input():
        for path in pathlib.Path(model_dir).glob("model.ckpt-2.*"):
            path.unlink()
        return tiny.eval_input()

    tiny.train(model_dir, 2, save_steps=1)
    while_waiting.append(lambda: tiny.train(model_dir, 3))
    estimators.evaluate_continuously(
        tiny.make_estimator(model_dir), [Evaluation(vanishing_input)], last_step=3
    )
    assert evaluated_steps(model_dir) == [1, 3]  # Without the second, the first was the newest.
    assert "model.ckpt-2 is damaged or gone" in capsys.readouterr().err


def test_a_damaged_checkpoint_is_skipped_once_and_left_alone(model_dir, while_waiting, capsys):
    tiny.train(model_dir, 4, save_steps=2)
    flip_last_byte(f"{model_dir}/model.ckpt-4.data-00000-of-00001")
    estimators.evaluate_continuously(tiny.make_estimator(model_dir), [EVALUATION], timeout=5)
    assert evaluated_steps(model_dir) == [2]
    assert capsys.readouterr().err.count("Skipping it") == 1
    assert pathlib.Path(model_dir, "model.ckpt-4.index").exists()


def test_other_weights_at_the_same_step_or_other_settings_are_evaluated_again(model_dir):
    def follow(**settings):
        evaluations = [Evaluation(tiny.eval_input, settings=settings)]
        estimators.evaluate_continuously(tiny.make_estimator(model_dir), evaluations, last_step=2)

    tiny.train(model_dir, 2)
    for size in (1, 1, 2):
        follow(size=size)
    assert evaluated_steps(model_dir) == [2, 2]
    write_checkpoint(f"{model_dir}/model.ckpt-2", {"global_step": np.int64(2), "w": np.float32([7])})
    follow(size=2)
    assert [line["w"] for line in eval_lines(model_dir)[2:]] == [7]


def test_an_input_without_a_batch_is_an_error_and_no_score(model_dir):
    tiny.train(model_dir, 1)
    with pytest.raises(UsageError, match="gave no batch"):
        estimators.evaluate(tiny.make_estimator(model_dir), Evaluation(lambda: tiny.eval_input().take(0)))
    assert not pathlib.Path(model_dir, "eval_results.jsonl").exists()


def test_running_out_of_memory_names_the_batch_size(model_dir):
    class OutOfMemory(tf.train.SessionRunHook):
        def before_run(self, run_context):
            raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    tiny.train(model_dir, 1)
    evaluation = estimators.Evaluation(tiny.eval_input, hooks=[OutOfMemory()])
    with pytest.raises(estimators.Error, match=r"OOM when allocating.*--eval_batch_size"):
        estimators.evaluate(tiny.make_estimator(model_dir), evaluation)
