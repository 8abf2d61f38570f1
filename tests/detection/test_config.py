"""Reading, editing and refusing configs."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from estimators import UsageError
from params.detection import pipeline
from params.detection.pipeline import Pipeline
from tests.detection import samples, tiny
from tests.support import processes


def typed(config_path, override="", **edits):
    return Pipeline.of(tiny.configs(config_path, override, **edits))


def test_every_sample_parses_and_is_run_or_refused_by_name():
    paths = sorted(samples.folder().glob("*.config"))
    refusals = {}
    for path in paths:
        configs = pipeline.get_configs_from_pipeline_file(path)
        try:
            Pipeline.of(configs)
        except UsageError as error:
            refusals[path.stem] = str(error)
    assert (len(paths), list(refusals)) == (46, ["ssd_mobilenet_v2_pets_keras"])
    assert "this is a TF2 config" in refusals["ssd_mobilenet_v2_pets_keras"]


def test_the_defaults_that_surprise(config_path):
    config = typed(
        config_path, "model { ssd { anchor_generator { ssd_anchor_generator { max_scale: 0.3333 }}}}"
    )
    assert config.train_config.optimizer.use_moving_average
    assert config.model.anchor_generator.max_scale == float(np.float32(0.3333))
    assert config.model.loss.hard_example_miner is None
    assert config.train_input_reader.shuffle


def test_a_misspelt_field_gets_its_line_and_the_nearest_name(tmp_path):
    (tmp_path / "a.config").write_text(tiny.CONFIG.replace("num_classes", "num_clases"))
    with pytest.raises(UsageError, match=r"a.config, line 3: .* num_clases. Did you mean num_classes\?"):
        pipeline.get_configs_from_pipeline_file(tmp_path / "a.config")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model { ssd { num_classes: 0 } }", "model.ssd.num_classes is 0; it must be at least 1"),
        ("model { ssd { negative_class_weight: nan } }", "negative_class_weight is nan; it must be a finite"),
        ("model { ssd { add_background_class: false } }", "add_background_class is false, but only true"),
        ("model { ssd { mask_head_config {} } }", "model.ssd.mask_head_config is not supported"),
        ("model { ssd { matcher { bipartite_matcher {} } } }", "Supported there: argmax_matcher"),
        (
            "model { ssd { feature_extractor { num_layers: 3 } } }",
            "has 2 layers, but feature_extractor gives 3",
        ),
        ("model { ssd { feature_extractor { conv_hyperparams { group_norm {} } } } }", "group_norm is not"),
        ("model { ssd { image_resizer { fixed_shape_resizer { width: 3000000 } } } }", "at most 16,384"),
        (
            "train_config { data_augmentation_options { rgb_to_gray {} } }",
            r"data_augmentation_options\[0\].rgb_to_gray.* not supported, because it leaves one channel",
        ),
        ("train_config { data_augmentation_options {} }", "is missing or empty"),
        ('train_config { fine_tune_checkpoint_type: "full" }', "Supported: classification, detection"),
        ("train_config { fine_tune_checkpoint_version: V2 }", "is 'V2', but only 'V1'"),
        ('train_config { freeze_variables: "(" }', "not a regular expression"),
        (
            "model { ssd { post_processing { batch_non_max_suppression { use_hard_nms: true "
            "soft_nms_sigma: 0.5 iou_threshold: 1.0 } } } }",
            "use_hard_nms contradicts soft_nms_sigma",
        ),
        ('eval_config { metrics_set: "coco_detection_metric" }', "Did you mean coco_detection_metrics"),
    ],
)
def test_what_cannot_take_effect_is_refused(config_path, override, message):
    with pytest.raises(UsageError, match=message):
        typed(config_path, override)


def test_the_zoos_exported_fields_are_accepted(config_path):
    config = typed(
        config_path,
        """model { ssd {
            feature_extractor { batch_norm_trainable: true }
            loss { classification_loss { weighted_sigmoid { anchorwise_output: true } } }
        } }
        train_config { sync_replicas: true optimizer { momentum_optimizer { learning_rate {
            manual_step_learning_rate { schedule { step: 0 } schedule { step: 9 } }
        } } } }""",
    )
    assert [change.step for change in config.train_config.optimizer.optimizer.learning_rate.schedule] == [
        0,
        9,
    ]


@pytest.mark.parametrize("typed_path", ["data/new/train-*", r"data\new\train-*", r"data\\new\\train-*"])
def test_a_relative_path_is_found_beside_the_config(tmp_path, typed_path):
    folder = tmp_path / "a [b]"
    (folder / "data" / "new").mkdir(parents=True)
    (folder / "data" / "new" / "train-0").touch()
    (folder / "a.config").write_text(tiny.CONFIG.replace("train.record", typed_path))
    (folder / "labels.pbtxt").touch()
    reader = typed(folder / "a.config").train_input_reader
    assert reader.tf_record_input_reader.input_path == (f"{folder}/data/new/train-*",)
    pipeline.check_paths(reader)


def test_the_working_directory_comes_first(config_path, tmp_path, monkeypatch):
    (tmp_path / "labels.pbtxt").touch()
    monkeypatch.chdir(tmp_path)
    assert typed(config_path).train_input_reader.label_map_path == "labels.pbtxt"


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("PATH_TO_BE_CONFIGURED/train.record", "Replace PATH_TO_BE_CONFIGURED with"),
        (r"C:\data\train.record", "a Windows drive's path"),
        ("absent-*", "matches no file in the working directory or beside the config"),
    ],
)
def test_a_path_that_leads_nowhere_is_named(config_path, path, message):
    with pytest.raises(
        UsageError, match=f"train_input_reader.tf_record_input_reader.input_path is .*{message}"
    ):
        pipeline.check_paths(typed(config_path, train_input_path=path).train_input_reader)


def test_keywords_edit_the_config(config_path):
    config = typed(
        config_path,
        """model { ssd { loss { classification_loss { weighted_sigmoid_focal {} } localization_weight: 7 } } }
        train_config { optimizer { momentum_optimizer { learning_rate {
            cosine_decay_learning_rate { learning_rate_base: 0.5 warmup_learning_rate: 0.125 }
        } } } }""",
        batch_size=3.6,
        train_steps=None,
        label_map_path="",
        learning_rate=2.0,
        momentum_optimizer_value=1.5,
        num_classes=5,
        focal_loss_alpha=0.75,
        classification_localization_weight_ratio=3.0,
        eval_input_path=["a", "b"],
        eval_with_moving_averages=True,
        **{"model.ssd.feature_extractor.min_depth": 9, "eval_input_configs::max_number_of_boxes": 6},
    )
    optimizer, loss = config.train_config.optimizer.optimizer, config.model.loss
    assert (config.train_config.batch_size, config.train_config.num_steps) == (4, 60)
    assert (optimizer.learning_rate.learning_rate_base, optimizer.learning_rate.warmup_learning_rate) == (
        2,
        0.5,
    )
    assert optimizer.momentum_optimizer_value == 1
    assert (loss.classification_loss.alpha, loss.classification_weight, loss.localization_weight) == (
        0.75,
        3,
        1,
    )
    assert (config.model.num_classes, config.model.feature_extractor.min_depth) == (5, 9)
    assert config.first_eval_reader.tf_record_input_reader.input_path == ("a", "b")
    assert config.first_eval_reader.label_map_path.endswith("labels.pbtxt")
    assert config.first_eval_reader.max_number_of_boxes == 6
    assert config.eval_config.use_moving_averages


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"model.ssd.num_clases": 3}, "Did you mean num_classes"),
        ({"model.faster_rcnn.num_classes": 3}, "the config has ssd, not faster_rcnn"),
        ({"focal_loss_gamma": 1.0}, "the config has weighted_sigmoid, not weighted_sigmoid_focal"),
        ({"num_classes": "many"}, "Cannot set num_classes to 'many'"),
    ],
)
def test_a_keyword_that_cannot_apply_is_refused(config_path, edit, message):
    with pytest.raises(UsageError, match=message):
        tiny.configs(config_path, **edit)


def test_an_unknown_plain_keyword_is_only_logged(config_path, capsys):
    assert typed(config_path, batch_sise=3) == typed(config_path)
    assert "batch_sise is not a setting of the config" in capsys.readouterr().err


@settings(max_examples=15)
@given(
    rate=st.floats(0, 10, width=32), name=st.text(st.characters(categories="LNPS"), min_size=1, max_size=12)
)
def test_a_saved_config_reads_back_the_same(config_path, tmp_path_factory, rate, name):
    configs = tiny.configs(config_path, learning_rate=rate, **{"train_input_config.name": name})
    saved = tmp_path_factory.getbasetemp() / "saved.config"
    saved.write_text(pipeline.to_text(configs), encoding="utf-8")
    assert typed(saved) == Pipeline.of(configs)


@given(st.data())
def test_a_mangled_config_works_or_gets_a_plain_error(tmp_path_factory, data):
    words = tiny.CONFIG.split(" ")
    position = data.draw(st.sampled_from([i for i, word in enumerate(words) if word.strip()]))
    words[position] = data.draw(st.sampled_from(["", "0", "-1", "1e99", "true", '"x"', "{}", "99999999999"]))
    path = tmp_path_factory.getbasetemp() / "mangled.config"
    path.write_text(" ".join(words))
    try:
        outcome = typed(path).model.anchor_generator.shapes
    except UsageError as error:
        outcome = re.match(r".*mangled.config, line \d+|model|train_|eval_", str(error))
    assert outcome


@pytest.mark.parametrize("command", ["model_tpu_main", "model_main"])
def test_a_bad_config_is_answered_before_tensorflow_loads(config_path, tmp_path, command):
    override = 'train_config { fine_tune_checkpoint: "PATH_TO_BE_CONFIGURED/model.ckpt" }'
    arguments = [f"--pipeline_config_path={config_path}", f"--config_override={override}"]
    result = processes.python("-X", "importtime", "-m", f"bin.{command}", *arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert "fine_tune_checkpoint is 'PATH_TO_BE_CONFIGURED/model.ckpt'. Replace" in result.stderr
    assert "tensorflow" not in result.stderr
    assert not list(tmp_path.iterdir())
