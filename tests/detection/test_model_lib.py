"""`model_lib` as its callers use it."""

import functools
import pathlib
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimators import UsageError
from model_fns.object_detection import model_lib
from params.detection import pipeline
from tests.detection import records
from tests.support import model_dirs, processes

pytestmark = pytest.mark.usefixtures("short_trunk")

TOTAL = "Loss/total_loss"


def create(config_path, model_dir, **options):
    return model_lib.create_estimator_and_inputs(
        tf.estimator.tpu.RunConfig(model_dir=str(model_dir)), pipeline_config_path=str(config_path), **options
    )


def test_the_returned_parts_and_specs(config_path, model_dir):
    calls = []

    def creator(*arguments):
        calls.append(arguments)
        return model_lib.create_model_fn(*arguments)

    parts = create(
        config_path,
        model_dir,
        config_override='eval_input_reader{name:"night"} train_config{keep_checkpoint_every_n_hours:2}',
        model_fn_creator=creator,
        save_final_config=True,
        batch_size=3,
        train_steps=0,
    )
    assert parts["estimator"].config.keep_checkpoint_every_n_hours == 2
    assert type(parts.pop("estimator")) is tf.estimator.Estimator
    assert (parts.pop("eval_input_names"), parts["train_steps"]) == (["", "night"], None)
    ((_, configs, *rest),) = calls
    assert rest == [None, False, False]
    assert configs["eval_input_config"].num_epochs == configs["eval_input_configs"][1].num_epochs == 1
    assert (
        pipeline.get_configs_from_pipeline_file(f"{model_dir}/pipeline.config")["train_config"].batch_size
        == 3
    )

    train_spec, eval_specs = model_lib.create_train_and_eval_specs(**parts, eval_on_train_data=True)
    assert train_spec.max_steps is None
    assert [(spec.name, spec.steps, [e.name for e in spec.exporters]) for spec in eval_specs] == [
        ("0", None, ["Servo"]),
        ("1", None, ["Servo_1"]),
        ("eval_on_train", None, []),
    ]


def test_the_users_own_config_is_not_written_over(config_path, tmp_path):
    shutil.copy(config_path, tmp_path / "pipeline.config")
    create(tmp_path / "pipeline.config", tmp_path, save_final_config=True)
    assert (tmp_path / "pipeline.config").read_text() == config_path.read_text()


def test_predictions_count_classes_from_zero(config_path, trained):
    parts = create(config_path, trained)
    found = list(parts["estimator"].predict(parts["eval_input_fns"][0]))
    assert [each["detection_classes"][0] for each in found] == [0, 1, 0, 1, 0, 1, 0]


def test_continuous_eval_retries_and_yields_and_uses_the_averages(config_path, trained, model_dir):
    override = "eval_config { use_moving_averages: true batch_size: 4 }"
    parts = create(config_path, model_dir, config_override=override)
    failures = []

    def input_fn(params):
        if len(failures) < 2:
            failures.append(tf.errors.InvalidArgumentError(None, None, "flaky"))
            raise failures[-1]
        return parts["eval_input_fns"][0](params)

    follow = functools.partial(
        model_lib.continuous_eval_generator, parts["estimator"], str(trained), input_fn, 60, "a"
    )
    with pytest.raises(tf.errors.InvalidArgumentError):
        next(follow(max_retries=0))
    ((step, metrics),) = follow(max_retries=1)
    (raw,) = model_dirs.eval_lines(trained)
    assert step == 60
    assert metrics["loss"] == metrics[TOTAL]
    assert 0 < abs(metrics["Loss/regularization_loss"] / raw["Loss/regularization_loss"] - 1) < 0.05
    assert list(pathlib.Path(model_dir).glob("eval_a/events.*"))
    assert list(follow()) == []


def test_padding_does_not_move_the_boxes_that_are_scored(config_path, trained, tmp_path):
    """An image of 32 x 24 is padded to 32 x 32, which moves its normalized boxes."""
    pixels = np.full((32, 32, 3), 20, np.uint8)
    pixels[8:24, 6:18, 0], pixels[:, 24:] = 255, 0
    path = records.write(tmp_path / "a", [records.example(pixels[:, :24], [[0.25, 0.25, 0.75, 0.75]], [1])])
    resizer = (
        "min_dimension: 32 max_dimension: 32 pad_to_max_dimension: true per_channel_pad_value: [-1, -1, -1]"
    )
    override = f"""model {{ ssd {{ image_resizer {{ keep_aspect_ratio_resizer {{ {resizer} }} }} }} }}
        eval_config {{ use_dummy_loss_in_eval: true metrics_set: "pascal_voc_detection_metrics" }}"""
    parts = create(config_path, tmp_path, config_override=override, eval_input_path=path)
    metrics = parts["estimator"].evaluate(
        parts["eval_input_fns"][0], checkpoint_path=f"{trained}/model.ckpt-60"
    )
    assert metrics["PascalBoxes_PerformanceByCategory/AP@0.5IOU/red"] == 1
    assert metrics["loss"] == metrics[TOTAL] == 1


def test_a_tpu_needs_one_image_size(config_path, model_dir):
    with pytest.raises(UsageError, match="pad_to_max_dimension"):
        create(
            config_path,
            model_dir,
            use_tpu=True,
            config_override="model{ssd{image_resizer{keep_aspect_ratio_resizer{}}}}",
        )


def test_unstacked_labels_can_be_provided(config_path):
    labels = {
        "num_groundtruth_boxes": tf.constant([2, 0]),
        "groundtruth_boxes": tf.ones([2, 3, 4]),
        "groundtruth_classes": tf.ones([2, 3, 2]),
    }
    assert [len(boxes) for boxes in model_lib.unstack_batch(labels, False)["groundtruth_boxes"]] == [3, 3]
    detector = model_lib.build_detector(pipeline.get_configs_from_pipeline_file(config_path)["model"], False)
    model_lib.provide_groundtruth(detector, model_lib.unstack_batch(labels))
    assert detector.groundtruth.weights.numpy().tolist() == [[1, 1], [0, 0]]


def test_the_runner_prefers_the_users_own_object_detection(tmp_path):
    (tmp_path / "object_detection").mkdir()
    (tmp_path / "object_detection" / "model_lib.py").write_text("WHOSE = 'theirs'")
    (tmp_path / "main.py").write_text("from object_detection import model_lib; print(model_lib.WHOSE)")
    assert processes.python("-m", "bin.run_legacy", tmp_path / "main.py").stdout == "theirs\n"


@pytest.mark.slow
def test_a_tf1_script_trains_and_evaluates_through_the_runner(config_path, tmp_path):
    (tmp_path / "params.py").write_text("STEPS = 2")
    (tmp_path / "main.py").write_text(f"""
from object_detection import model_hparams, model_lib
import tensorflow as tf
import params
config = tf.contrib.tpu.RunConfig(model_dir="run")
parts = model_lib.create_estimator_and_inputs(
    config, model_hparams.create_hparams(), {str(config_path)!r}, train_steps=params.STEPS,
    use_tpu_estimator=True)
parts["estimator"].train(parts["train_input_fn"], max_steps=parts["train_steps"])
model_lib.continuous_eval(parts["estimator"], "run", parts["eval_input_fns"][0], params.STEPS, "validation")
""")
    result = processes.python("-m", "bin.run_legacy", "main.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert [line["global_step"] for line in model_dirs.eval_lines(tmp_path / "run")] == [2]
