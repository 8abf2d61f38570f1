"""With tuning on, the loops build an evaluation once, and it scores as a fresh one would."""

import pytest
import tensorflow.compat.v1 as tf
from tensorflow_estimator.python.estimator import util

import estimators
from estimators import Evaluation, UsageError, checkpoints
from estimators.compat.speed import cached_evaluation
from estimators.hooks import bad_records
from estimators.loops.evaluation import Evaluator
from tests.support import tiny_program as tiny
from tests.support.model_dirs import eval_lines, scalars


def cycles(model_dir, input_fn=tiny.eval_input, **options):
    """Returns how often the evaluation was built, and its lines."""
    builds = []

    def counted_input():
        builds.append(1)
        return input_fn()

    estimator = tiny.make_estimator(model_dir, keep_averages=True, use_averages=True)
    training = estimators.Training(tiny.train_input, 6)
    estimators.train_and_evaluate(estimator, training, [Evaluation(counted_input, **options)], 2)
    return len(builds), eval_lines(model_dir)


@pytest.mark.parametrize(
    ("tune", "steps", "builds", "mean"), [(True, None, 1, 1.5), (True, 1, 1, 0.5), (False, 1, 3, 0.5)]
)
def test_each_checkpoint_is_scored_from_the_start_of_the_input(model_dir, tune, steps, builds, mean):
    estimators.tune(tune)
    built, lines = cycles(model_dir, steps=steps)
    averages = {step: tiny.average_after(step) for step in (2, 4, 6)}
    assert built == builds
    assert [line["input"] for line in lines] == [mean] * 3
    assert {line["global_step"]: line["w"] for line in lines} == pytest.approx(averages)
    assert scalars(f"{model_dir}/eval")["w"] == pytest.approx(averages)


@pytest.mark.parametrize(("given", "used"), [(None, False), (True, True)])
def test_the_autotuner_that_delays_a_restart_is_off_unless_asked_for(monkeypatch, model_dir, given, used):
    options, seen = tf.data.Options(), []
    if given:
        options.autotune.enabled = given
    parse = util.parse_input_fn_result
    monkeypatch.setattr(util, "parse_input_fn_result", lambda data: seen.append(data) or parse(data))
    _, lines = cycles(
        model_dir, lambda: tiny.eval_input().apply(lambda data: data.with_options(options)).take(-1)
    )
    assert [cached_evaluation._autotune_option(dataset) for dataset in seen] == [None, used]
    assert [line["input"] for line in lines] == [1.5] * 3


def test_a_hook_or_an_input_that_cannot_restart_gets_a_new_graph(tmp_path):
    assert cycles(str(tmp_path / "a"), hooks=[tf.train.SessionRunHook()])[0] == 3
    built, lines = cycles(
        str(tmp_path / "b"), lambda: tf.data.make_one_shot_iterator(tiny.eval_input()).get_next()
    )
    assert (built, [line["input"] for line in lines]) == (3, [1.5] * 3)


def test_a_seeded_random_model_scores_a_checkpoint_alike_each_time(model_dir):
    def model_fn(features, labels, mode):
        return tiny.model_fn(features + tf.random.normal([]), labels, mode, {})

    estimator = tf.estimator.Estimator(model_fn, config=tf.estimator.RunConfig(model_dir, tf_random_seed=1))
    estimators.train_and_evaluate(
        estimator, estimators.Training(tiny.train_input, 2), [Evaluation(tiny.eval_input)], 1
    )
    first, second = (line["input"] for line in eval_lines(model_dir))
    assert first == second != 1.5


@pytest.fixture
def two_checkpoints(model_dir):
    tiny.train(model_dir, 2, save_steps=1)
    return [checkpoints.verify(f"{model_dir}/model.ckpt-{step}") for step in (1, 2)]


def test_a_record_that_has_been_mended_no_longer_counts(tmp_path, model_dir, two_checkpoints):
    def input_fn():
        lines = tf.data.TextLineDataset(str(tmp_path / "data"))
        pairs = lines.map(lambda line: (tf.where_v2(tf.equal(line, "bad"), "record 2", ""), [1.0]))
        return bad_records.without_bad_records(pairs, skip=True)

    evaluator, counts = Evaluator(tiny.make_estimator(model_dir), [Evaluation(input_fn)]), []
    for checkpoint, text in zip(two_checkpoints, ("good\nbad\n", "good\ngood\n"), strict=True):
        (tmp_path / "data").write_text(text)
        counts += [line.get("skipped_records") for line in evaluator.evaluate_if_new(checkpoint)]
    evaluator.close()
    assert counts == [1, None]


def test_a_later_checkpoint_that_does_not_fit_is_named_and_does_no_harm(tmp_path, model_dir, two_checkpoints):
    tiny.train(str(tmp_path / "wide"), 1, width=2)
    evaluator = Evaluator(tiny.make_estimator(model_dir), [Evaluation(tiny.eval_input)])
    evaluator.evaluate_if_new(two_checkpoints[0])
    with pytest.raises(UsageError, match=r"w has shape \[2\] there and \[1\] here"):
        evaluator.evaluate_if_new(checkpoints.resolve(str(tmp_path / "wide"), "other"))
    (line,) = evaluator.evaluate_if_new(two_checkpoints[1])
    evaluator.close()
    assert line["w"] == pytest.approx(tiny.weight_after(2))
