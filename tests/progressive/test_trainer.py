"""The general trainer, on a toy model."""

import os
import pathlib
import re
import shutil
import signal

import pytest
import tensorflow.compat.v1 as tf

from estimators import Interrupted, NonFiniteLossError, UsageError
from estimators.progressive import TrainPhase, TrainSchedule
from tests.progressive import toy
from tests.progressive.toy import BATCH, stored
from tests.support import processes
from tests.support.model_dirs import checkpoint_steps, flip_last_byte, scalars, snapshot

LODS = [1, 1, 1, 1, 1, 1.25, 1.5, 1.75, 2, 2, 2, 2]


def stage(root, number):
    return pathlib.Path(root, "Toy", "tf", f"stage_{number}")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = tmp_path_factory.mktemp("finished")
    return root, toy.train(root, save_kimg=0)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "moved elsewhere é")


@pytest.fixture
def finishes_from(finished):
    """Checks that a run takes just the steps that are left, and ends as if it had never stopped."""

    def check(root, step):
        assert [taken[:2] for taken in toy.train(root).steps] == list(enumerate(LODS))[step:]
        assert stored(stage(root, 2) / "model.ckpt-12") == stored(stage(finished[0], 2) / "model.ckpt-12")

    return check


def test_each_step_gets_its_lod_and_fresh_data(finished):
    root, model = finished
    assert model.steps == [(step, lod, step * BATCH) for step, lod in enumerate(LODS)]
    assert (checkpoint_steps(stage(root, 1)), checkpoint_steps(stage(root, 2))) == ([4], [4, 8, 12])
    assert list(scalars(stage(root, 2))["level"].values()) == LODS[4:]
    assert str(root) not in (stage(root, 2) / "checkpoint").read_text()


def test_growing_keeps_the_old_stage_and_starts_the_new_one(finished):
    before, after = (stored(stage(finished[0], number) / "model.ckpt-4") for number in (1, 2))
    assert before["stage_1/beta1_power"] == pytest.approx(0.9**5)
    assert {name: after[name] for name in before} == before
    assert (after["stage_2/w"], after["stage_2/beta1_power"]) == ([2, 2], pytest.approx(0.9))


def test_a_finished_run_is_unchanged(copy):
    before = snapshot(copy)
    assert toy.train(copy).steps == []
    assert snapshot(copy) == before


@pytest.mark.parametrize("step", [toy.STEADY, toy.BOUNDARY, toy.FADE, 8])
def test_a_crash_resumes_at_its_step_and_lod(tmp_path, finishes_from, step):
    with pytest.raises(toy.CrashError):
        toy.train(tmp_path, {step: toy.crash}, save_checkpoints_secs=1e-9)
    finishes_from(tmp_path, step)


@pytest.mark.slow
def test_so_does_a_process_that_is_killed(tmp_path, finishes_from):
    resumed = 0
    for step in (toy.STEADY, toy.BOUNDARY, toy.FADE):
        result = processes.python("-m", "tests.progressive.toy", tmp_path, step)
        assert result.returncode == -signal.SIGKILL, result.stderr
        assert re.search(r"Resume step (\d+)", result.stderr)[1] == str(resumed)
        resumed = step
    finishes_from(tmp_path, toy.FADE)


@pytest.mark.parametrize("step", [toy.BOUNDARY, toy.FADE])
def test_a_signal_saves_the_step_and_starts_no_other_phase(tmp_path, finishes_from, step):
    with pytest.raises(Interrupted):
        toy.train(tmp_path, {step - 1: lambda: os.kill(os.getpid(), signal.SIGTERM)})
    assert stage(tmp_path, 2).exists() == (step == toy.FADE)
    finishes_from(tmp_path, step)


def test_a_signal_waits_for_a_step_of_several_runs(tmp_path, finishes_from):
    class Toy(toy.Toy):
        def train_step(self, data, lod, ops):
            os.kill(os.getpid(), signal.SIGTERM)
            self.sess.run(ops.level, {ops.lod: lod})
            super().train_step(data, lod, ops)

    with pytest.raises(Interrupted):
        Toy(str(tmp_path)).train(toy.counting(), toy.schedule(), batch=BATCH)
    finishes_from(tmp_path, 1)


def test_a_missing_or_absolute_checkpoint_file_does_no_harm(copy, finishes_from):
    for path in stage(copy, 2).glob("model.ckpt-12.*"):
        path.unlink()
    (stage(copy, 2) / "checkpoint").unlink()
    finishes_from(copy, 8)
    (stage(copy, 2) / "checkpoint").write_text('model_checkpoint_path: "/gone/tf/stage_2/model.ckpt-8"')
    finishes_from(copy, 8)


@pytest.mark.parametrize(("damaged", "resumed"), [([12], 8), ([4, 8, 12], 4)])
def test_damaged_checkpoints_are_passed_over(copy, finishes_from, capsys, damaged, resumed):
    for step in damaged:
        flip_last_byte(stage(copy, 2) / f"model.ckpt-{step}.data-00000-of-00001")
    finishes_from(copy, resumed)
    assert "model.ckpt-12 is damaged" in capsys.readouterr().err
    assert 12 in checkpoint_steps(stage(copy, 2) / "damaged")


def test_it_never_starts_over_silently(copy):
    for path in copy.rglob("*.data-*"):
        flip_last_byte(path)
    before = snapshot(copy)
    with pytest.raises(UsageError, match="no intact checkpoint"):
        toy.train(copy)
    assert snapshot(copy) == before


def test_a_stage_that_cannot_grow_fails(copy):
    class Toy(toy.Toy):
        def model(self, **kwargs):
            return super().model(size=3, **kwargs)

    shutil.rmtree(stage(copy, 2))
    before = snapshot(copy)
    with pytest.raises(UsageError, match=r"Cannot grow .* stage_1/w has shape \[2\] there and \[3\] here"):
        Toy(str(copy)).train(toy.counting(), toy.schedule(), batch=BATCH)
    assert snapshot(copy) == before


def test_a_stage_without_steps_hands_the_weights_on(tmp_path):
    phases = TrainSchedule(2, 8, 0, 1, 0)
    phases.schedule = [TrainPhase(0, 600, 1, 1), TrainPhase(600, 700, 2, 2), TrainPhase(700, 1100, 3, 3)]
    assert [taken[:2] for taken in toy.train(tmp_path, phases=phases).steps] == [
        (0, 1),
        (1, 1),
        (2, 3),
        (3, 3),
    ]
    first, last = (stored(stage(tmp_path, number) / "model.ckpt-2") for number in (1, 3))
    assert last["stage_1/w"] == first["stage_1/w"] != [1, 1]
    assert toy.train(tmp_path, phases=phases).steps == []


def test_a_longer_run_goes_on_but_a_contradiction_is_named(copy):
    with pytest.raises(UsageError, match="batch is 128 but was 256"):
        toy.train(copy, batch=128)
    with pytest.raises(UsageError, match="stage 1, which cannot follow stage 2"):
        toy.train(copy, phases=TrainSchedule(2, 4, 1, 9, 0))
    assert len(toy.train(copy, phases=TrainSchedule(2, 4, 1, 1, 5), save_checkpoints_secs=1e-9).steps) == 8
    assert checkpoint_steps(stage(copy, 2)) == [16, 17, 18, 19, 20]


def test_a_second_trainer_and_a_reset_are_refused_in_any_stage(tmp_path):
    def intrude():
        for action in (lambda: toy.train(tmp_path), toy.Toy(str(tmp_path)).reset_files):
            with pytest.raises(UsageError, match="in use by another trainer"):
                action()

    model = toy.train(tmp_path, {toy.STEADY: intrude, toy.FADE: intrude})
    assert len(model.steps) == 12
    model.reset_files()
    assert list(snapshot(model.train_dir)) == ["args", "args/args.json", "tf", "tf/summaries"]


def test_divergence_names_the_terms_and_keeps_the_good_checkpoints(tmp_path):
    class Toy(toy.Toy):
        def model(self, **kwargs):
            ops = super().model(**kwargs)
            ops.loss = tf.log(1.5 - ops.lod)
            return ops

    with pytest.raises(NonFiniteLossError, match=r"-inf at step 7 \(level = 1.5\)"):
        Toy(str(tmp_path)).train(toy.counting(), toy.schedule(), batch=BATCH)
    assert checkpoint_steps(stage(tmp_path, 2)) == [4]


def test_data_that_ends_is_an_error_after_saving(tmp_path):
    with pytest.raises(UsageError, match="ended at step 2 of 4"):
        toy.Toy(str(tmp_path)).train(toy.counting(2 * BATCH), toy.schedule(), batch=BATCH)
    assert checkpoint_steps(stage(tmp_path, 1)) == [2]


def test_reports_are_means_over_their_period(tmp_path, capsys):
    toy.train(tmp_path, report_kimg=1)
    log = capsys.readouterr().err
    assert re.findall(r"^(kimg=.*)  \[[\d.]+ img/s\]$", log, re.M) == [
        "kimg=1  level=1.00",
        "kimg=2  level=1.38",
        "kimg=3  level=2.00",
    ]
    assert "Resume step 4  Phase 1K:2K  LOD 1:2" in log


def test_a_run_in_a_bucket(finished):
    root = "ram://progressive"
    with pytest.raises(toy.CrashError):
        toy.train(root, {toy.FADE: toy.crash})
    assert toy.train(root).steps[0][0] == 4
    assert stored(f"{root}/Toy/tf/stage_2/model.ckpt-12") == stored(stage(finished[0], 2) / "model.ckpt-12")
