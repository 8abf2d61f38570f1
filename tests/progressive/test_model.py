"""Run directories, the model that does not grow, and evaluation."""

import json
import pathlib
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimators import Error, UsageError, progressive
from estimators.progressive import HookReport, Model
from tests.progressive import toy
from tests.support import processes
from tests.support.model_dirs import flip_last_byte, snapshot, write_checkpoint


@pytest.fixture(scope="module")
def summed(tmp_path_factory):
    model = toy.Summing(str(tmp_path_factory.mktemp("summed")), rate=0.5, batch=512)
    assert model.train(toy.counting(), total_kimg=2, save_checkpoints_secs=1e-9) == 5
    return model.train_dir


def test_the_run_directory_is_named_by_the_parameters(summed):
    assert pathlib.Path(summed).name == "Summing_batch512_rate0.5"
    assert pathlib.Path(summed, "args/args.json").read_text() == '{\n    "batch": 512,\n    "rate": 0.5\n}'


def test_loading_evaluating_and_running_again_write_nothing(summed, capsys):
    before = snapshot(summed)
    model = toy.Summing.load(summed)
    assert (model.train_dir, model.params) == (summed, {"batch": 512, "rate": 0.5})
    session = model.eval_mode(factor=2.0)
    assert session.sess.run([session.global_step, session.ops.scaled]) == [5, 2 * 512 * (1 + 2 + 3 + 4)]
    assert "Eval model Summing at global_step 5" in capsys.readouterr().err
    with pytest.raises(Error, match="called already"):
        model.eval_mode()
    assert model.train(toy.counting(), total_kimg=2) == 5
    assert snapshot(summed) == before


def test_a_given_checkpoint(summed):
    session = toy.Summing.load(summed).eval_mode(f"{summed}/tf/model.ckpt-3.index")
    assert session.sess.run(session.ops.total) == 512 * 3


@pytest.mark.parametrize(("ckpt", "step", "total"), [(None, 5, 5120), ("tf/model.ckpt-2", 2, 512)])
def test_a_model_that_is_built_in_its_constructor(summed, monkeypatch, ckpt, step, total):
    class Summing(toy.Summing):
        def __init__(self, train_dir, **params):
            super().__init__(train_dir, **params)
            tf.train.get_or_create_global_step()
            self.ops = self.model()

    monkeypatch.chdir(summed)
    with tf.Graph().as_default():
        model = Summing.load(summed)
        assert model.eval_mode(ckpt) is model
    assert (model.tmp.step, model.session.run(model.ops.total)) == (step, total)


def test_an_unfinished_run_is_evaluated_where_it_is(tmp_path, capsys):
    with pytest.raises(UsageError, match=r"Toy/tf has no checkpoint"):
        toy.Toy(str(tmp_path)).eval_mode()
    with pytest.raises(toy.CrashError):
        toy.train(tmp_path, {toy.FADE: toy.crash}, save_checkpoints_secs=1e-9)
    fading = toy.Toy.load(tmp_path / "Toy").eval_mode()
    assert fading.sess.run([fading.global_step, fading.ops.level]) == [6, 1.5]
    assert fading.sess.run(fading.ops.level, {fading.ops.lod: 1.75}) == 1.75
    assert "at lod 1.50 of 2" in capsys.readouterr().err
    early = toy.Toy.load(tmp_path / "Toy").eval_mode(ckpt=tmp_path / "Toy/tf/stage_1")
    assert early.sess.run([early.global_step, early.ops.level]) == [4, 1]


@pytest.mark.parametrize(
    ("content", "message"), [(None, "not a run directory"), ("{", "JSON"), ("[]", "object")]
)
def test_a_bad_run_directory_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "args").mkdir()
        (tmp_path / "args/args.json").write_text(content)
    with pytest.raises(UsageError, match=message):
        Model.load(tmp_path)


def test_save_args_adds_to_the_parameters(tmp_path):
    model = Model(tmp_path, a=1)
    model.save_args(note="x")
    assert json.loads((tmp_path / "Model_a1/args/args.json").read_text()) == {"a": 1, "note": "x"}


def test_the_finders(tmp_path, capsys):
    assert progressive.get_latest_global_step_in_subdir(tmp_path / "absent") == 0
    with pytest.raises(ValueError, match="no readable checkpoint"):
        progressive.find_latest_checkpoint(tmp_path)
    for step in (9, 10, 100):
        prefix = write_checkpoint(
            tmp_path / f"stage_1/model.ckpt-{step}", {"global_step": np.int64(step + 1)}
        )
        pathlib.Path(f"{prefix}.meta").touch()
    flip_last_byte(f"{prefix}.data-00000-of-00001")
    (tmp_path / "stage_1/checkpoint").write_text('model_checkpoint_path: "model.ckpt-9"')
    shutil.copytree(tmp_path / "stage_1", tmp_path / "stage_2")

    assert progressive.find_latest_checkpoint(tmp_path / "stage_1") == f"{tmp_path}/stage_1/model.ckpt-10"
    assert "model.ckpt-100 is damaged" in capsys.readouterr().err
    latest = progressive.find_latest_checkpoint(tmp_path, "stage*/model.ckpt-*.meta")
    assert latest == f"{tmp_path}/stage_2/model.ckpt-10"
    assert progressive.get_latest_global_step(tmp_path) == 0
    assert progressive.get_latest_global_step_in_subdir(tmp_path) == 11


def test_a_disabled_report_registers_nothing():
    with tf.Graph().as_default():
        shown = tf.constant(1.0)
        with HookReport.disable():
            HookReport.log_tensor(tf.constant(2.0), "hidden")
        HookReport.log_tensor(shown, "shown")
        assert tf.get_collection("report") == [shown]
        assert [summary.op.name for summary in tf.get_collection(tf.GraphKeys.SUMMARIES)] == ["shown"]


def test_every_public_name_is_documented():
    manual = (processes.ROOT / "docs/progressive.md").read_text()
    assert [name for name in progressive.__all__ if f"`{name}" not in manual] == []


@pytest.mark.slow
def test_the_manuals_example_runs(tmp_path):
    manual = (processes.ROOT / "docs/progressive.md").read_text()
    example = (
        manual.partition("## The trainer, with your own model")[2].split("```")[1].removeprefix("python")
    )
    assert float(processes.run_code(example, cwd=tmp_path)) < 0.01
