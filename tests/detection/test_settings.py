"""Configs that run, but would give meaningless results or lose a file."""

import shutil

import pytest

from bin import export_inference_graph, model_main
from bin.programs.detection import planning, trained_settings
from estimators import UsageError
from model_fns.object_detection import model_lib
from params import label_map
from params.detection.flags import RunParams
from tests.detection import tiny

CODER = "model { ssd { box_coder { faster_rcnn_box_coder { y_scale: 1 } } } }"


def config_with_eval_map(config_path, folder, names):
    shutil.copytree(config_path.parent, folder)
    (folder / "other.pbtxt").write_text(label_map.to_text(names))
    (folder / "tiny.config").write_text("other.pbtxt".join(tiny.CONFIG.rsplit("labels.pbtxt", 1)))
    return folder / "tiny.config"


def plan(config_path, **flags):
    settings = RunParams(pipeline_config_path=str(config_path), model_dir="unused", **flags)
    return planning.make(settings, trains=True, evaluates=True)


def test_evaluation_may_score_fewer_classes_but_not_renumber_them(config_path, trained, tmp_path):
    fewer = config_with_eval_map(config_path, tmp_path / "fewer", {2: "green"})
    trained_settings.check_against(str(trained), plan(fewer).configs, str(fewer.parent / "other.pbtxt"))
    swapped = config_with_eval_map(config_path, tmp_path / "swapped", {1: "green", 2: "red"})
    with pytest.raises(UsageError, match=r"'green' has the id 1 in .*other.pbtxt, but 2 in .*labels.pbtxt"):
        plan(swapped)
    arguments = [f"--pipeline_config_path={swapped}", f"--checkpoint_dir={trained}"]
    with pytest.raises(UsageError, match=r"but 2 in the map that .* was trained with"):
        model_main.main([*arguments, f"--model_dir={tmp_path}/scores"])
    assert not (tmp_path / "scores").exists()


def test_another_box_coder_is_neither_evaluated_nor_exported(config_path, trained, tmp_path):
    common = [f"--pipeline_config_path={config_path}", f"--config_override={CODER}"]
    with pytest.raises(UsageError, match=r"y_scale is 1.0 but was 10.0"):
        model_main.main([*common, f"--checkpoint_dir={trained}", f"--model_dir={tmp_path}", "--run_once"])
    with pytest.raises(UsageError, match=r"y_scale is 1.0 but was 10.0"):
        export_inference_graph.main(
            [*common, f"--trained_checkpoint_prefix={trained}", f"--output_directory={tmp_path}"]
        )


def test_an_export_has_the_trained_classes_and_names_other_anchors(
    config_path, trained, tmp_path, short_trunk, capsys
):
    export_inference_graph.main(
        [
            f"--pipeline_config_path={config_with_eval_map(config_path, tmp_path / 'new', {1: 'emu'})}",
            "--config_override=model { ssd { anchor_generator { ssd_anchor_generator { min_scale: 0.1 }}}}",
            f"--trained_checkpoint_prefix={trained}",
            f"--output_directory={tmp_path}/out",
        ]
    )
    assert label_map.load(f"{tmp_path}/out/label_map.pbtxt").categories == {1: "red", 2: "green"}
    assert "min_scale is 0.1 but was 0.45" in capsys.readouterr().err


@pytest.mark.parametrize("steps", [60, 61])
def test_steps_beyond_the_cosine_schedule_get_a_warning(config_path, capsys, steps):
    rate = "learning_rate { cosine_decay_learning_rate { total_steps: 60 warmup_steps: 5 } }"
    override = f"train_config {{ optimizer {{ adam_optimizer {{ {rate} }} }} }}"
    plan(config_path, config_override=override, num_train_steps=steps)
    assert ("rate is 0 from step 60" in capsys.readouterr().err) == (steps > 60)


def test_saving_the_config_keeps_a_copy_of_the_users_own(config_path, tmp_path):
    (tmp_path / "pipeline.config").write_text("# Mine.\n")
    for batch_size in (2, 3):
        model_lib.save_config(
            tiny.configs(config_path, batch_size=batch_size), str(tmp_path), str(config_path)
        )
    assert {path.name for path in tmp_path.iterdir()} == {"pipeline.config", "pipeline.config.1"}
    assert (tmp_path / "pipeline.config.1").read_text() == "# Mine.\n"
    assert "batch_size: 3" in (tmp_path / "pipeline.config").read_text()
