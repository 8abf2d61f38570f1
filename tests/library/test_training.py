"""The training loops, on a tiny `model_fn`."""

import json
import pathlib
import re
import shutil
import uuid

import pytest
import tensorflow.compat.v1 as tf

import estimators
from estimators import Evaluation, NonFiniteLossError, Training, UsageError, checkpoints
from estimators.compat import internals
from tests.support import tiny_program as tiny
from tests.support.model_dirs import checkpoint_steps, eval_lines, flip_last_byte, scalars, snapshot


def weight(model_dir):
    return tf.train.load_variable(model_dir, "w")[0]


def train_and_evaluate(model_dir, steps, every, hooks=(), **options):
    estimator = tiny.make_estimator(model_dir, **options)
    evaluation = Evaluation(tiny.eval_input, hooks=hooks)
    return estimators.train_and_evaluate(estimator, Training(tiny.train_input, steps), [evaluation], every)


def test_training_shows_progress_and_saves_summaries_and_settings(model_dir, capsys):
    assert tiny.train(model_dir, 5, width=2) == 5
    assert re.search(r"step 5/5  loss \d\.\d+  [\d.]+ images/s  00:00 left", capsys.readouterr().err)
    assert scalars(model_dir)["loss"][1] == pytest.approx(9)
    saved = json.loads(pathlib.Path(model_dir, "settings.json").read_text())
    assert saved == {"format": 1, "settings": {"width": 2}}
    with tf.Graph().as_default():
        tf.train.import_meta_graph(f"{model_dir}/model.ckpt-5.meta")
        assert [variable.op.name for variable in tf.trainable_variables()] == ["w"]


def test_a_second_run_resumes_and_a_finished_run_is_unchanged(model_dir):
    train_and_evaluate(model_dir, 4, every=3)
    assert train_and_evaluate(model_dir, 10, every=3) == 10
    assert weight(model_dir) == pytest.approx(tiny.weight_after(10))
    lines = eval_lines(model_dir)
    assert [line["global_step"] for line in lines] == [3, 4, 6, 9, 10]
    assert [line["w"] for line in lines] == pytest.approx([tiny.weight_after(n) for n in (3, 4, 6, 9, 10)])

    tf.summary.FileWriterCache.clear()
    before = snapshot(model_dir)
    assert train_and_evaluate(model_dir, 10, every=3) == 10
    assert snapshot(model_dir) == before


def test_on_a_tpu_training_and_evaluation_take_turns(model_dir, monkeypatch, capsys):
    monkeypatch.setattr(internals, "uses_tpu", lambda estimator: True)
    assert train_and_evaluate(model_dir, 7, every=3) == 7
    assert [line["global_step"] for line in eval_lines(model_dir)] == [3, 6, 7]
    assert capsys.readouterr().err.count("Resuming from") == 2


def test_an_evaluation_that_was_cut_short_is_made_up(model_dir):
    def fail(step):
        raise RuntimeError("cut short")

    with pytest.raises(RuntimeError, match="cut short"):
        train_and_evaluate(model_dir, 6, every=3, hooks=[tiny.AfterStep(fail)])
    train_and_evaluate(model_dir, 6, every=3)
    assert [line["global_step"] for line in eval_lines(model_dir)] == [3, 6]


def test_a_seeded_run_is_repeatable_but_does_not_replay_when_resumed(tmp_path):
    class FirstBatch(tf.train.SessionRunHook):
        def before_run(self, run_context):
            return tf.train.SessionRunArgs("IteratorGetNext:0")

        def after_run(self, run_context, run_values):
            batches.append(run_values.results.tolist())

    batches = []
    for name, steps in (("a", 1), ("b", 1), ("a", 2)):
        tiny.train(str(tmp_path / name), steps, [FirstBatch()], seed=7)
    assert batches[0] == batches[1] != batches[2]


def test_old_checkpoints_rotate_across_runs(model_dir):
    tiny.train(model_dir, 6, save_steps=2, keep=2)
    tiny.train(model_dir, 8, save_steps=2, keep=2)
    assert checkpoint_steps(model_dir) == [6, 8]


def test_checkpoints_are_saved_by_the_clock(model_dir):
    config = tf.estimator.RunConfig(model_dir, save_checkpoints_secs=1e-9)
    estimators.train(tf.estimator.Estimator(tiny.model_fn, config=config), Training(tiny.train_input, 3))
    assert checkpoint_steps(model_dir) == [1, 2, 3]


def test_a_copy_with_absolute_paths_resumes_and_leaves_the_original_alone(tmp_path):
    original, copy = str(tmp_path / "original"), str(tmp_path / "a cópy")
    tiny.train(original, 4, save_steps=2)
    paths = [f"{original}/model.ckpt-{step}" for step in (2, 4)]
    tf.train.update_checkpoint_state(original, paths[-1], paths)  # As TF1's Saver wrote it.
    shutil.copytree(original, copy)
    tiny.train(copy, 8, save_steps=2, keep=2)
    assert (checkpoint_steps(original), checkpoint_steps(copy)) == ([2, 4], [6, 8])
    assert weight(copy) == pytest.approx(tiny.weight_after(8))


def test_a_directory_from_a_plain_estimator_resumes(model_dir):
    tiny.make_estimator(model_dir).train(tiny.train_input, max_steps=3)
    tiny.train(model_dir, 5)
    assert weight(model_dir) == pytest.approx(tiny.weight_after(5))


def test_it_trains_resumes_and_exports_in_a_bucket():
    model_dir = f"ram://{uuid.uuid4().hex}/model"
    train_and_evaluate(model_dir, 4, every=2)
    train_and_evaluate(model_dir, 7, every=2)
    assert [line["global_step"] for line in eval_lines(model_dir)] == [2, 4, 6, 7]
    assert weight(model_dir) == pytest.approx(tiny.weight_after(7))
    assert not tf.gfile.Glob(f"{model_dir}/trainer-*")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"width": 3}, r"w has shape \[1\] there and \[3\] here.*width is 3 but was 1"),
        ({"slots": True}, r"w/Momentum is not there.*slots is True but was False"),
    ],
)
def test_settings_that_contradict_the_checkpoint_are_named(model_dir, change, message):
    settings = {"width": 1, "slots": False}
    tiny.train(model_dir, 2, **settings)
    tf.summary.FileWriterCache.clear()
    before = snapshot(model_dir)
    with pytest.raises(UsageError, match=message):
        tiny.train(model_dir, 4, **{**settings, **change})
    assert snapshot(model_dir) == before


def test_a_fixed_setting_may_not_change(model_dir):
    tiny.train(model_dir, 2, units="cm")
    training = Training(tiny.train_input, 4, fixed_settings=["units"])
    with pytest.raises(UsageError, match="units is 'in' but was 'cm'"):
        estimators.train(tiny.make_estimator(model_dir, units="in"), training)


def test_settings_from_a_later_release_are_refused(model_dir):
    tiny.train(model_dir, 1)
    pathlib.Path(model_dir, "settings.json").write_text('{"format": 2}')
    with pytest.raises(UsageError, match=r"format 2.*Upgrade"):
        tiny.train(model_dir, 2)


@pytest.mark.parametrize(("name", "message"), [("run[1]", "wildcard"), ("file/run", "not a directory")])
def test_an_unusable_model_dir_is_refused(tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match=message):
        tiny.train(str(tmp_path / name), 1)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


DAMAGE = {
    "flipped byte": lambda prefix: flip_last_byte(f"{prefix}.data-00000-of-00001"),
    "short data": lambda prefix: pathlib.Path(f"{prefix}.data-00000-of-00001").write_bytes(b"x"),
    "empty index": lambda prefix: pathlib.Path(f"{prefix}.index").write_bytes(b""),
    "no index": lambda prefix: pathlib.Path(f"{prefix}.index").unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_newest_checkpoint_is_set_aside(model_dir, capsys, damage):
    tiny.train(model_dir, 6, save_steps=2)
    DAMAGE[damage](f"{model_dir}/model.ckpt-6")
    steps = []
    tiny.train(model_dir, 7, [tiny.AfterStep(steps.append)])
    assert steps == [5, 6, 7]
    assert re.search(r"warning: Checkpoint \S+model.ckpt-6 is damaged", capsys.readouterr().err)
    assert pathlib.Path(model_dir, "damaged", "model.ckpt-6.data-00000-of-00001").exists()


@pytest.mark.parametrize("content", [None, b"", b"\xff\xfe nonsense"])
def test_a_lost_state_file_does_not_mean_starting_over(model_dir, content):
    tiny.train(model_dir, 10, save_steps=3)
    state = pathlib.Path(model_dir, "checkpoint")
    state.unlink() if content is None else state.write_bytes(content)
    steps = []
    tiny.train(model_dir, 11, [tiny.AfterStep(steps.append)])
    assert steps == [11]


def test_editing_the_state_file_rolls_back(model_dir, capsys):
    tiny.train(model_dir, 6, save_steps=2)
    pathlib.Path(model_dir, "checkpoint").write_text('model_checkpoint_path: "model.ckpt-2"\n')
    steps = []
    tiny.train(model_dir, 3, [tiny.AfterStep(steps.append)])
    assert steps == [3]
    assert "names an older checkpoint than" in capsys.readouterr().err


def test_a_git_lfs_pointer_in_place_of_a_checkpoint_is_named_and_left_alone(model_dir):
    tiny.train(model_dir, 4, save_steps=2)
    pointer = pathlib.Path(model_dir, "model.ckpt-4.data-00000-of-00001")
    pointer.write_text("version https://git-lfs.github.com/spec/v1\nsize 12\n")
    with pytest.raises(UsageError, match="git lfs pull"):
        tiny.train(model_dir, 6)
    assert pointer.exists()


def test_with_only_damaged_checkpoints_it_stops(model_dir):
    tiny.train(model_dir, 2)
    DAMAGE["flipped byte"](f"{model_dir}/model.ckpt-2")
    with pytest.raises(UsageError, match="no intact checkpoint"):
        tiny.train(model_dir, 4)


@pytest.mark.parametrize("value", ["nan", "inf"])
def test_a_loss_that_is_not_finite_stops_with_its_step_and_terms(model_dir, value):
    with pytest.raises(
        NonFiniteLossError, match=rf"{value} at step 4 \(distance = 2.39\d*, input = {value}\)"
    ):
        tiny.train(model_dir, 9, save_steps=1, keep=1, bad_loss_at=4, bad_loss=value)
    assert checkpoint_steps(model_dir) == [3]


def test_weights_that_are_not_finite_never_replace_a_good_checkpoint(model_dir):
    with pytest.raises(NonFiniteLossError, match="After step 4, w:0 is not finite"):
        tiny.train(model_dir, 9, save_steps=1, keep=1, bad_update_at=4)
    assert checkpoint_steps(model_dir) == [3]


def test_input_that_ends_early_is_saved_and_reported(model_dir, capsys):
    assert estimators.train(tiny.make_estimator(model_dir), Training(tiny.eval_input, 9)) == 2
    assert "Training ended at step 2" in capsys.readouterr().err


def test_a_checkpoint_with_a_saved_iterator_resumes(model_dir):
    def saved_input():
        iterator = tf.data.make_one_shot_iterator(tiny.train_input())
        saveable = tf.data.experimental.make_saveable_from_iterator(iterator)
        tf.add_to_collection(tf.GraphKeys.SAVEABLE_OBJECTS, saveable)
        return iterator.get_next()

    for steps in (1, 2):
        estimators.train(tiny.make_estimator(model_dir), Training(saved_input, steps))
    assert checkpoint_steps(model_dir) == [1, 2]


def test_files_that_cannot_be_reached_are_not_taken_for_damaged(model_dir, monkeypatch):
    def unavailable(*args):
        raise tf.errors.UnavailableError(None, None, "503")

    tiny.train(model_dir, 2, save_steps=1)
    before = snapshot(model_dir)
    with monkeypatch.context() as patch:
        patch.setattr(tf.train, "NewCheckpointReader", unavailable)
        patch.setattr(tf.io.gfile.GFile, "read", unavailable)
        with pytest.raises(estimators.Error, match=r"Could not read .*model.ckpt-2: 503"):
            checkpoints.verify(f"{model_dir}/model.ckpt-2")
    faults = [unavailable]
    read = tf.train.NewCheckpointReader
    monkeypatch.setattr(tf.train, "NewCheckpointReader", lambda path: (faults or [read]).pop()(path))
    assert tiny.train(model_dir, 2) == 2
    assert snapshot(model_dir) == before


def test_new_settings_are_saved_only_with_a_checkpoint_of_their_own(model_dir):
    tiny.train(model_dir, 1, note="first")
    with pytest.raises(NonFiniteLossError):
        tiny.train(model_dir, 2, note="second", bad_loss_at=2, bad_loss="nan")
    assert estimators.load_settings(model_dir) == {"note": "first"}
    tiny.train(model_dir, 2, note="third")
    assert estimators.load_settings(model_dir) == {"note": "third"}


def test_batch_norm_statistics_that_overflow_are_not_saved(model_dir):
    def model_fn(features, labels, mode, params):
        tf.get_variable("norm/moving_variance", initializer=float("inf"), trainable=False)
        return tiny.model_fn(features, labels, mode, params)

    with pytest.raises(NonFiniteLossError, match="norm/moving_variance"):
        estimators.train(tf.estimator.Estimator(model_fn, model_dir), Training(tiny.train_input, 1))
    assert checkpoint_steps(model_dir) == []
