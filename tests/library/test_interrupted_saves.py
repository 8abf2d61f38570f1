"""A model directory after a kill, a full disk, or an edit of its `checkpoint` file."""

import contextlib
import errno
import itertools
import os
import pathlib
import re
import shutil

import pytest
import tensorflow.compat.v1 as tf

import estimators
from estimators import UsageError
from tests.support import file_operations
from tests.support import tiny_program as tiny
from tests.support.model_dirs import checkpoint_steps, flip_last_byte

KEEP = 2


def train(model_dir, steps, **options):
    """Returns the steps that it took."""
    taken = []
    tiny.train(str(model_dir), steps, [tiny.AfterStep(taken.append)], **{"save_steps": 5, **options})
    assert tf.train.load_variable(str(model_dir), "w")[0] == pytest.approx(tiny.weight_after(steps))
    return taken


def newest_readable_step(model_dir):
    for step in reversed(checkpoint_steps(model_dir)):
        with contextlib.suppress(tf.errors.OpError, ValueError, IndexError, RuntimeError):
            tf.train.NewCheckpointReader(f"{model_dir}/model.ckpt-{step}").get_tensor("w")
            return step
    return 0


def assert_it_resumes_and_leaves_no_stray_files(model_dir):
    first = newest_readable_step(model_dir) + 1
    assert train(model_dir, 25, keep=KEEP) == list(range(first, 26)), model_dir
    parts = ("data-00000-of-00001", "index", "meta")
    expected = {
        "checkpoint",
        "settings.json",
        *(f"model.ckpt-{n}.{part}" for n in (20, 25) for part in parts),
    }
    assert {name for name in os.listdir(model_dir) if not name.startswith("events.")} == expected, model_dir


def is_part_of_a_save(operation, path):
    return operation != "read" and not re.search(r"/(events\.|trainer-)", path)


def kill_at_every_operation(scratch):
    """A copy of the directory as it is before an operation is what a kill at that moment leaves."""
    model_dir, copies = scratch / "model", []

    def copy(operation, path, *_):
        if is_part_of_a_save(operation, path) and model_dir.exists():
            copies.append(scratch / f"killed before {len(copies)}, {operation} {os.path.basename(path)}")
            shutil.copytree(model_dir, copies[-1], ignore=shutil.ignore_patterns("trainer-*.tmp*"))

    with file_operations.watched(model_dir, copy):
        train(model_dir, 15, keep=KEEP)
    for killed in copies:
        assert_it_resumes_and_leaves_no_stray_files(killed)
    print(len(copies))


def fill_the_disk_at_every_operation(scratch):
    for allowed in itertools.count(1):
        model_dir, count = scratch / f"full after {allowed}", itertools.count(1)

        def refuse(operation, path, *_, allowed=allowed, count=count):
            takes_space = operation != "delete" and is_part_of_a_save(operation, path)
            return errno.ENOSPC if takes_space and next(count) > allowed else 0

        with contextlib.suppress(estimators.Error), file_operations.watched(model_dir, refuse):
            tiny.train(str(model_dir), 15, save_steps=5, keep=KEEP)
        assert_it_resumes_and_leaves_no_stray_files(model_dir)
        if next(count) <= allowed:
            print(allowed)
            return


@pytest.mark.slow
@pytest.mark.parametrize("interrupt", [kill_at_every_operation, fill_the_disk_at_every_operation])
def test_a_save_may_be_interrupted_at_any_file_operation(tmp_path, interrupt):
    assert int(file_operations.run_watchable(interrupt, tmp_path)) > 30  # Three saves were watched.


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    model_dir = tmp_path_factory.mktemp("trained")
    train(model_dir, 25)
    return model_dir


@pytest.fixture
def run(trained, tmp_path):
    """A directory with the checkpoints 5, 10, 15, 20 and 25."""
    return pathlib.Path(shutil.copytree(trained, tmp_path / "run"))


def edit_list(run, old, new, encoding="utf-8"):
    text = (run / "checkpoint").read_text()
    assert old in text
    (run / "checkpoint").write_text(text.replace(old, new), encoding)


def delete(run, *patterns):
    for path in {path for pattern in patterns for path in run.glob(pattern)}:
        path.unlink()


@pytest.mark.parametrize(
    ("value", "encoding"),
    [
        ('"model.ckpt-10"', "utf-8-sig"),
        ('"model.ckpt-10"\r', "utf-16"),
        ("model.ckpt-10", "utf-8"),
        ("\u201cmodel.ckpt-10\u201d", "utf-8"),
    ],
    ids=["byte-order mark", "UTF-16", "no quotes", "curly quotes"],
)
def test_an_edit_rolls_back_however_the_editor_saved_it(run, value, encoding):
    edit_list(run, 'model_checkpoint_path: "model.ckpt-25"', f"model_checkpoint_path: {value}", encoding)
    assert train(run, 40)[0] == 11
    assert checkpoint_steps(run) == [20, 25, 30, 35, 40]


def test_a_list_that_cannot_be_read_is_reported(run, capsys):
    (run / "checkpoint").write_text("go back, please")
    assert train(run, 26) == [26]
    assert "cannot be read. It is written anew" in capsys.readouterr().err


def test_a_run_killed_in_its_first_save_starts_again(run, capsys):
    delete(run, "checkpoint", "model.ckpt-??.*", "*.index", "*.meta")
    assert train(run, 3) == [1, 2, 3]
    assert "starts at step 0" in capsys.readouterr().err
    assert not list(run.glob("model.ckpt-5*"))


def test_an_incomplete_copy_of_a_checkpoint_is_not_taken_for_a_first_save(run):
    delete(run, "checkpoint", "model.ckpt-??.*", "*.meta")
    (run / "model.ckpt-5.data-00000-of-00001").write_bytes(b"x")
    with pytest.raises(UsageError, match="no intact checkpoint"):
        train(run, 10)


@pytest.mark.parametrize("last_step", [25, 26])
def test_a_checkpoint_that_a_kill_kept_off_the_list_is_the_newest(run, capsys, last_step):
    edit_list(run, 'all_model_checkpoint_paths: "model.ckpt-25"\n', "")
    edit_list(run, "ckpt-25", "ckpt-20")
    delete(run, "model.ckpt-25.meta")
    assert train(run, last_step) == list(range(26, last_step + 1))
    assert "names an older" not in capsys.readouterr().err


def test_a_checkpoint_that_a_kill_kept_from_being_deleted_goes(run):
    edit_list(run, 'all_model_checkpoint_paths: "model.ckpt-5"\n', "")
    (run / f"settings.json.tmp{'0' * 32}").touch()
    train(run, 50)
    assert checkpoint_steps(run) == [30, 35, 40, 45, 50]
    assert not list(run.glob("*.tmp*"))


@pytest.mark.parametrize("kept", [[5, 10], [5]])
def test_checkpoints_that_a_user_took_off_the_list_stay(run, kept):
    for step in (5, 10):
        edit_list(run, f'all_model_checkpoint_paths: "model.ckpt-{step}"\n', "")
    if 10 not in kept:
        delete(run, "model.ckpt-10.*")
    train(run, 50)
    assert checkpoint_steps(run) == [*kept, 30, 35, 40, 45, 50]
    delete(run, "model.ckpt-50.meta")  # As after a kill while the graph was written.
    train(run, 50)
    assert checkpoint_steps(run) == [*kept, 30, 35, 40, 45, 50]


def test_a_run_that_keeps_all_goes_back_by_one_checkpoint_only(model_dir):
    for steps in (10, 30):
        tiny.train(model_dir, steps, save_steps=5, keep=0)
    flip_last_byte(f"{model_dir}/model.ckpt-30.data-00000-of-00001")
    steps = []
    tiny.train(model_dir, 31, [tiny.AfterStep(steps.append)], save_steps=5, keep=0)
    assert steps[0] == 26
