"""Overrides, values that a block drops, blocks that a mode does not run, and TF2 configs."""

import pytest
import tensorflow.compat.v1 as tf

from bin import model_main, model_tpu_main
from estimators import UsageError
from model_fns.object_detection import model_lib
from params.detection import pipeline
from params.detection.pipeline import Pipeline
from tests.detection import samples, tiny
from tests.support import model_dirs

BAD_EVALUATION = 'eval_config { metrics_set: "no_such_metrics" } eval_input_reader { num_keypoints: 3 }'
BAD_TRAINING = "train_config { data_augmentation_options {} } train_input_reader { num_keypoints: 3 }"


def read(tmp_path, text, override=""):
    (tmp_path / "a.config").write_text(text)
    return tiny.configs(tmp_path / "a.config", override)


def test_a_list_in_an_override_replaces_the_configs(tmp_path):
    more = """
        train_config { freeze_variables: "a" data_augmentation_options { random_horizontal_flip {} } }
        eval_config { metrics_set: "coco_detection_metrics" }"""
    override = """
        train_input_reader { tf_record_input_reader { input_path: "b" input_path: "c" } }
        eval_input_reader: [{ tf_record_input_reader < input_path: ["d"] > }]  # input_path: "e" }
        train_config { freeze_variables: [] data_augmentation_options { random_adjust_hue {} } }
        eval_config { metrics_set: "pascal_voc_detection_metrics" }
        model { ssd { anchor_generator { ssd_anchor_generator { aspect_ratios: [1, 2] } } } }"""
    config = Pipeline.of(read(tmp_path, tiny.CONFIG + more, override))
    (reader,) = config.eval_input_readers
    assert config.train_input_reader.tf_record_input_reader.input_path == ("b", "c")
    assert (reader.tf_record_input_reader.input_path, reader.label_map_path) == (("d",), "labels.pbtxt")
    assert config.train_config.freeze_variables == ()
    assert [type(step).__name__ for step in config.train_config.data_augmentation_options] == ["Hue"]
    assert config.eval_config.metrics_set == ("pascal_voc_detection_metrics",)
    assert config.model.anchor_generator.aspect_ratios == (1, 2)


def test_an_override_finds_an_eval_reader_by_its_name(tmp_path):
    reader = 'eval_input_reader {{ name: "{}" tf_record_input_reader {{ input_path: "{}" }} }}'.format
    configs = read(tmp_path, tiny.CONFIG + reader("b", "old"), reader("b", "new") + reader("c", "added"))
    found = [(r.name, *r.tf_record_input_reader.input_path) for r in configs["eval_input_configs"]]
    assert found == [("", "eval.record"), ("b", "new"), ("c", "added")]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (
            "train_config { data_augmentation_options { random_horizontal_flip {}\nrandom_adjust_hue {} } }",
            "line 2: random_adjust_hue shares a data_augmentation_options block with random_horizontal_flip",
        ),
        (
            "train_config { data_augmentation_options { ssd_random_crop {} ssd_random_crop {} } }",
            "line 1: ssd_random_crop shares",
        ),
        (
            "train_config { optimizer { adam_optimizer {} }\n\noptimizer { momentum_optimizer {} } }",
            "line 3: momentum_optimizer replaces adam_optimizer of line 1",
        ),
        ("train_config { batch_size: 2\nbatch_size: 3 }", "line 2: batch_size is given again"),
    ],
)
def test_a_value_that_its_block_drops_gets_a_warning(tmp_path, capsys, text, warning):
    read(tmp_path, text)
    read(tmp_path, text)
    assert capsys.readouterr().err.count(f"a.config, {warning}") == 1


def test_the_samples_drop_no_augmentation_or_block(capsys):
    for path in samples.folder().glob("*.config"):
        pipeline.get_configs_from_pipeline_file(path)
    assert not [line for line in capsys.readouterr().err.splitlines() if "is given again" not in line]


def test_a_command_judges_only_the_blocks_that_it_runs(short_trunk, config_path, model_dir):
    def flags(override):
        return [
            f"--pipeline_config_path={config_path}",
            f"--model_dir={model_dir}",
            f"--config_override={override}",
        ]

    with pytest.raises(UsageError, match="no_such_metrics"):
        model_main.main(flags(BAD_EVALUATION))
    with pytest.raises(UsageError, match="data_augmentation_options"):
        model_tpu_main.main(flags(BAD_TRAINING))
    model_tpu_main.main([*flags(BAD_EVALUATION), "--num_train_steps=1"])
    evaluation = [*flags(BAD_TRAINING), f"--checkpoint_dir={model_dir}", "--run_once"]
    with pytest.raises(UsageError, match=r"train_input_reader\.num_keypoints"):
        model_main.main([*evaluation, "--eval_training_data"])
    model_main.main(evaluation)
    assert [line["global_step"] for line in model_dirs.eval_lines(model_dir)] == [1]


def test_train_and_eval_specs_judge_the_evaluation_before_training(config_path, model_dir):
    parts = model_lib.create_estimator_and_inputs(
        tf.estimator.RunConfig(model_dir), pipeline_config_path=config_path, config_override=BAD_EVALUATION
    )
    with pytest.raises(UsageError, match="no_such_metrics"):
        model_lib.create_train_and_eval_specs(None, parts["eval_input_fns"], None, None, 1)


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        (tiny.CONFIG.replace("ssd_mobilenet_v1", "ssd_efficientnet-b0_bifpn_keras"), "b0_bifpn_keras"),
        ("model {\n  center_net { num_classes: 3 }\n}", "center_net"),
        ("model { faster_rcnn { feature_extractor { type: 'faster_rcnn_resnet50_keras' } } }", "50_keras"),
        (tiny.CONFIG + 'train_config { fine_tune_checkpoint: "a" fine_tune_checkpoint_version: V2 }', "V2"),
    ],
    ids=["efficientdet", "center_net", "faster_rcnn", "checkpoint"],
)
def test_a_tf2_config_is_refused_as_such(tmp_path, text, sign):
    with pytest.raises(UsageError, match=f"this is a TF2 config: .*{sign}.* model_main_tf2.py"):
        Pipeline.of(read(tmp_path, text))
