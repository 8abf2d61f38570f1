import threading

import pytest
import tensorflow.compat.v1 as tf

import estimators
from tests.support import tiny_program
from tests.support.model_dirs import checkpoint_steps, eval_lines


def train(model_dir, steps, hooks=(), evaluations=(), steps_per_eval=None, **options):
    training = estimators.Training(tiny_program.train_input, steps, hooks, save_in_background=True)
    estimator = tiny_program.make_estimator(model_dir, save_steps=5, **options)
    return estimators.train_and_evaluate(estimator, training, evaluations, steps_per_eval)


def test_training_goes_on_during_a_write_and_the_checkpoint_holds_its_own_step(model_dir, monkeypatch):
    went_on, save = threading.Event(), tf.train.Saver.save

    def late_save(*args, **kwargs):
        assert went_on.wait(60)
        return save(*args, **kwargs)

    monkeypatch.setattr(tf.train.Saver, "save", late_save)
    assert train(model_dir, 12, [tiny_program.AfterStep(lambda step: step == 8 and went_on.set())]) == 12
    assert checkpoint_steps(model_dir) == [5, 10, 12]
    for step in (5, 10, 12):
        weight = tf.train.load_variable(f"{model_dir}/model.ckpt-{step}", "w")
        assert weight == pytest.approx(tiny_program.weight_after(step))


def test_evaluations_wait_for_their_checkpoint_and_a_resumed_run_prunes_the_old_ones(model_dir):
    train(model_dir, 10, keep=3)
    train(
        model_dir, 20, evaluations=[estimators.Evaluation(tiny_program.eval_input)], steps_per_eval=16, keep=3
    )
    assert checkpoint_steps(model_dir) == [15, 16, 20]
    assert [line["global_step"] for line in eval_lines(model_dir)] == [16, 20]


def test_a_failed_write_stops_training(model_dir, monkeypatch):
    def fail(*args, **kwargs):
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    monkeypatch.setattr(tf.train.Saver, "save", fail)
    with pytest.raises(estimators.Error, match=r"model\.ckpt-5: No space left"):
        train(model_dir, 100)
