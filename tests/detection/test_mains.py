"""`model_tpu_main` and `model_main`, from flags to the files that they leave."""

import os
import pathlib
import shutil
import signal

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from bin import model_main, model_tpu_main
from estimators import Interrupted, UsageError
from estimators.hooks import progress
from params import label_map
from tests.detection import records
from tests.support import model_dirs, runtimes

pytestmark = pytest.mark.usefixtures("short_trunk")
both_mains = pytest.mark.parametrize(
    "main", [model_tpu_main, pytest.param(model_main, marks=pytest.mark.slow)]
)

LOSSES = [f"Loss/{name}_loss" for name in ("classification", "localization", "regularization")]


def run(main, config_path, model_dir, *arguments):
    main.main([f"--pipeline_config_path={config_path}", f"--model_dir={model_dir}", *arguments])


def test_it_learns_and_reports_under_the_originals_names(trained):
    (line,) = model_dirs.eval_lines(trained)
    assert (line["name"], line["global_step"], line["learning_rate"]) == ("validation_data", 60, 0.02)
    assert line["DetectionBoxes_Precision/mAP@.50IOU"] > 0.9
    assert (
        line["loss"]
        == pytest.approx(line["Loss/total_loss"])
        == pytest.approx(sum(line[key] for key in LOSSES))
    )
    tags = model_dirs.scalars(trained / "eval_validation_data").keys()
    assert {"DetectionBoxes_Recall/AR@100 (small)", "Detections_Left_Groundtruth_Right/1/0"} <= tags
    assert (trained / "pipeline.config").exists()


def test_the_host_call_writes_the_losses_and_the_rate_at_every_step(trained):
    scalars = model_dirs.scalars(trained)
    assert scalars["learning_rate"] == pytest.approx(dict.fromkeys(range(1, 61), 0.02))
    total = scalars["Loss/total_loss"]
    assert total == pytest.approx({step: sum(scalars[key][step] for key in LOSSES) for step in range(1, 61)})
    assert total[60] < total[1] / 3


@both_mains
def test_stop_and_resume(main, config_path, tmp_path, monkeypatch, capsys):
    def stop_at_three(self, done, details="", always=False):
        if done == 3 and details.startswith("loss"):
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.chdir(tmp_path)
    arguments = [f"--pipeline_config_path={config_path}", "--num_train_steps=5"]
    with monkeypatch.context() as patch:
        patch.setattr(progress.Progress, "show", stop_at_three)
        with pytest.raises(Interrupted):
            main.main(arguments)
    assert f"using {tmp_path / 'train_tiny'}" in capsys.readouterr().err
    assert model_dirs.checkpoint_steps("train_tiny") == [3]

    # A run that resumes does not look for the checkpoint that it once started from.
    arguments += ['--config_override=train_config { fine_tune_checkpoint: "gone.ckpt" }', "--model_dir=moved"]
    os.rename("train_tiny", "moved")
    main.main(arguments)
    assert model_dirs.checkpoint_steps("moved") == [3, 5]
    finished = model_dirs.snapshot("moved")
    main.main(arguments)
    assert model_dirs.snapshot("moved") == finished


@both_mains
def test_a_bad_record_is_named_or_skipped(main, config_path, tmp_path, model_dir, capsys):
    good, bad = (
        list(records.squares(8)),
        records.example(np.zeros((4, 4, 3), np.uint8), [[0.9, 0, 0.1, 1]], [1]),
    )
    path = records.write(tmp_path / "extra.record", [*good, bad])
    reader = f'--config_override=train_input_reader {{ tf_record_input_reader {{ input_path: "{path}" }} }}'
    with pytest.raises(UsageError, match=r"extra.record, record 9.*--skip_bad_records"):
        run(main, config_path, model_dir, reader)
    assert not os.path.exists(model_dir)
    run(main, config_path, model_dir, reader, "--skip_bad_records", "--num_train_steps=20")
    assert "Skipped 1 bad record" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("num_classes: 3", "model.ssd.num_classes is 3 but was 2"),
        ("box_coder { faster_rcnn_box_coder { y_scale: 1 } }", "y_scale is 1.0 but was 10.0"),
    ],
)
def test_a_config_that_contradicts_the_checkpoint_is_named(config_path, trained, model_dir, field, message):
    shutil.copytree(trained, model_dir)
    with pytest.raises(UsageError, match=message):
        run(
            model_tpu_main,
            config_path,
            model_dir,
            f"--config_override=model{{ssd{{{field}}}}}",
            "--num_train_steps=61",
        )
    assert model_dirs.snapshot(model_dir) == model_dirs.snapshot(trained)


def test_an_evaluator_follows_to_the_last_step_and_does_not_repeat_itself(config_path, trained, model_dir):
    shutil.copytree(trained, model_dir)
    run(model_tpu_main, config_path, model_dir, "--mode=eval")
    run(model_tpu_main, config_path, model_dir, "--mode=eval", "--eval_training_data", "--use_tpu")
    assert [line["name"] for line in model_dirs.eval_lines(model_dir)] == ["validation_data", "training_data"]


@pytest.mark.slow
def test_the_flags_of_older_tutorials_take_effect(config_path, model_dir, capsys):
    older = ["--hparams_overrides=load_pretrained=false", "--num_eval_steps=1", "--num_train_steps=1"]
    absent = '--config_override=train_config { fine_tune_checkpoint: "gone.ckpt" }'
    keeping = ["--mode=train_and_eval", "--keep_best_checkpoint=DetectionBoxes_Precision/mAP"]
    run(model_tpu_main, config_path, model_dir, *older, absent, *keeping)
    assert "cover only the first 1 batches" in capsys.readouterr().err
    assert len([tag for tag in model_dirs.scalars(f"{model_dir}/eval_validation_data") if "Left" in tag]) == 1
    assert {"pipeline.config", "model.ckpt-1.index"} <= set(os.listdir(f"{model_dir}/best"))


def test_no_checkpoint_is_an_error(config_path, model_dir):
    for flag, message in (("--run_once", "no checkpoint"), ("--eval_timeout=0", "No checkpoint appeared")):
        with pytest.raises(UsageError, match=message):
            run(model_tpu_main, config_path, model_dir, "--mode=eval", flag)


def test_model_main_evaluates_another_directory(config_path, trained, model_dir):
    run(model_main, config_path, model_dir, f"--checkpoint_dir={trained}", "--run_once")
    (line,), (expected,) = model_dirs.eval_lines(model_dir), model_dirs.eval_lines(trained)
    assert {**line, "name": "validation_data"} == expected
    assert (pathlib.Path(model_dir) / "eval").is_dir()


def test_model_main_ends_with_an_export_that_serves(config_path, trained, model_dir):
    shutil.copytree(trained, model_dir)
    run(model_main, config_path, model_dir)
    assert model_dirs.eval_lines(model_dir)[-1]["name"] == "0"
    (export,) = pathlib.Path(model_dir).glob("export/Servo/*")
    assert not runtimes.unknown_to_tf1(runtimes.read_saved_model(export))
    assert label_map.load(str(export / "assets.extra" / "label_map.pbtxt")).categories == {
        1: "red",
        2: "green",
    }
    with tf.Session(graph=tf.Graph()) as session:
        signatures = tf.saved_model.load(session, ["serve"], str(export)).signature_def
        signature = signatures["serving_default"]
        assert signatures["tensorflow/serving/predict"] == signature
        feed = {signature.inputs["serialized_example"].name: list(records.squares(2))[1]}
        assert session.run(signature.outputs["detection_classes"].name, feed)[0, 0] == 2


def test_it_trains_on_two_replicas_from_a_checkpoint_of_one(trained, config_path, model_dir):
    shutil.copytree(trained, model_dir)
    run(model_tpu_main, config_path, model_dir, "--num_replicas=2", "--num_train_steps=62")
    assert tf.train.list_variables(model_dir) == tf.train.list_variables(str(trained))
    total = model_dirs.scalars(model_dir)["Loss/total_loss"]
    assert total[62] < total[1] / 2


@pytest.mark.slow
def test_the_tpu_check_passes_and_leaves_no_trace(config_path, model_dir, capsys):
    run(model_tpu_main, config_path, model_dir, "--check_tpu", "--num_shards=2")
    assert "found no problem" in capsys.readouterr().err
    assert not os.path.exists(model_dir)
