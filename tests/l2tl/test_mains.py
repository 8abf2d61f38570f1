"""`bin.l2tl_main` and `bin.finetune_main` from end to end."""

import csv
import os
import shutil
import signal

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image

import estimators
from bin import l2tl_main
from bin.common import program
from estimators import UsageError
from params import resnet_params
from tests.golden import formula
from tests.l2tl import graphs, numpy_reference
from tests.l2tl.commands import RESNET, SMALL, finetune, joint, stored
from tests.l2tl.conftest import SOURCE_COLOURS
from tests.support.images import read_split, record, write_shard
from tests.support.model_dirs import checkpoint_steps, eval_lines, scalars, snapshot, write_checkpoint

LEARNING = ("--learning_rate=0.1", "--rl_learning_rate=0.1", "--train_steps=60", "--steps_per_eval=60")


@pytest.fixture(scope="module")
def run_dir(data_dir, tmp_path_factory):
    """Joint training of the small network for 60 steps. Batches of 4 leave a short one to score."""
    path = tmp_path_factory.mktemp("joint") / "run"
    saving = ["--use_async_checkpointing", "--save_checkpoints_steps=10", "--keep_checkpoint_max=2"]
    joint(data_dir, path, *SMALL, *LEARNING, *saving, "--eval_batch_size=4", "--log_step_count_steps=25")
    return path


@pytest.fixture
def trained(run_dir, model_dir):
    return shutil.copytree(run_dir, model_dir)


def test_a_joint_run_leaves_its_score_checkpoints_settings_and_summaries(run_dir, data_dir):
    assert checkpoint_steps(run_dir) == [50, 60]
    assert resnet_params.from_file(str(run_dir / "params.yaml"))["image_size"] == 8
    written = scalars(run_dir, "events.*.v2")
    assert written.keys() == {*graphs.SUMMARIES, "rlcontroller/loss_scale"}
    assert list(written["rlcontroller/reward"]) == list(range(1, 61))
    assert len(scalars(run_dir)["examples/sec"]) == 2
    losses = list(written["classifier/finetune_loss"].values())
    assert np.mean(losses[-10:]) < np.mean(losses[:10])

    examples = read_split(data_dir / "target", "validation")
    pixels = [tf.io.decode_jpeg(example["image/encoded"].bytes_list.value[0]) for example in examples]
    images = tf.image.resize_area(tf.image.rgb_to_grayscale(pixels), [8, 8]).numpy() / 255
    labels = np.array([example["image/class/label"].int64_list.value[0] - 1 for example in examples])
    weights, head = stored(run_dir), numpy_reference.TARGET_HEAD
    loss, _ = numpy_reference.cross_entropy(weights, images, labels, head, np.full(6, 1 / 6))
    accuracy = np.mean(numpy_reference.forward(weights, images, head)[0].argmax(1) == labels)
    expected = {"global_step": 60, "loss": loss, "top_1_accuracy": accuracy, "top_5_accuracy": 1}
    assert eval_lines(run_dir) == [pytest.approx(expected, rel=1e-4)]


def test_the_class_weights_come_by_name_in_a_table_and_a_plot(trained, capsys):
    for name in ("class_weights.csv", "class_weights.png"):
        os.remove(f"{trained}/{name}")
    l2tl_main.main([f"--model_dir={trained}", "--mode=weights"])
    weights = numpy_reference.softmax(stored(trained)["rl_controller/logits_rl_w"]) @ (np.arange(100) / 100)
    expected = sorted(zip(weights, sorted(SOURCE_COLOURS), strict=True), reverse=True)
    printed = [line.split(maxsplit=2) for line in capsys.readouterr().out.splitlines()[1:]]
    assert [(float(row[0]), row[2]) for row in printed] == [
        (pytest.approx(w, abs=6e-4), n) for w, n in expected
    ]
    with open(f"{trained}/class_weights.csv", encoding="utf-8") as file:
        assert [row["class"] for row in csv.DictReader(file)] == [
            name.replace("=", "'=") for _, name in expected
        ]
    assert Image.open(f"{trained}/class_weights.png").format == "PNG"


def test_our_reward_trains_the_controller_and_the_run_says_what_came_of_it(data_dir, model_dir, capsys):
    joint(data_dir, model_dir, *SMALL, "--reward=mutual_information", "--train_steps=3", "--mode=train")
    values = stored(model_dir)
    assert values["rl_controller/gain_sums"][1].min() > 0
    assert values["rl_controller/logits_rl_w"].any()
    assert "The class weights moved no more than noise would" in capsys.readouterr().err


def test_a_thousand_classes_are_all_in_the_table_and_their_ends_in_the_plot(tmp_path):
    logits = np.float32(np.outer(np.linspace(-1, 1, 1001), np.arange(10)))
    path = write_checkpoint(tmp_path / "model.ckpt-7", {"rl_controller/logits_rl_w": logits})
    l2tl_main.main([f"--ckpt_path={path}", "--mode=weights"])
    rows = (tmp_path / "class_weights.csv").read_text().splitlines()[1:]
    assert [row.split(",")[1] for row in rows] == [f"label {n}" for n in range(1000, -1, -1)]
    assert Image.open(tmp_path / "class_weights.png").height < 1500


class SignalAtStep(tf.train.SessionRunHook):
    def __init__(self, step):
        self._step, self.at_start = step, None

    def after_create_session(self, session, coord):
        self.at_start = session.run(graphs.variables())

    def before_run(self, run_context):
        if run_context.session.run(tf.train.get_global_step()) + 1 == self._step:
            signal.raise_signal(signal.SIGTERM)


def test_joint_training_stops_on_a_signal_and_resumes_with_the_controllers_state(
    trained, data_dir, monkeypatch
):
    hook, before = SignalAtStep(63), stored(trained)
    monkeypatch.setattr(program, "_OnStartHook", lambda *_: hook)
    arguments = [
        "--train_batch_size=4",
        "--mode=train",
        "--train_steps=70",
        f"--warm_start_from={trained}/gone",
    ]
    with pytest.raises(estimators.Interrupted):
        joint(data_dir, trained, *arguments)
    assert checkpoint_steps(trained)[-1] == 63
    assert hook.at_start.keys() == before.keys()
    for name, value in before.items():
        np.testing.assert_array_equal(hook.at_start[name], value)
    assert before["rl_controller/logits_rl_w"].any()
    after = stored(trained)
    assert after["train_rl_global_step"] == 63
    assert estimators.load_settings(trained)["rl_learning_rate"] == 0.1
    assert after["update_exponential_moving_average/denominator"] == pytest.approx(1 - 0.9**63)


def test_fine_tuning_stops_on_a_signal_and_resumes_to_exactly_the_last_step(data_dir, model_dir, monkeypatch):
    monkeypatch.setattr(program, "_OnStartHook", lambda *_: SignalAtStep(3))
    arguments = [*SMALL, "--mode=train", "--train_steps=7"]
    with pytest.raises(estimators.Interrupted):
        finetune(data_dir, model_dir, *arguments)
    finetune(data_dir, model_dir, *arguments)
    assert checkpoint_steps(model_dir) == [3, 7]
    finished = snapshot(model_dir)
    finetune(data_dir, model_dir, *arguments)
    assert snapshot(model_dir) == finished
    with pytest.raises(UsageError, match="has no class weights"):
        l2tl_main.main([f"--model_dir={model_dir}", "--mode=weights"])


def test_eval_mode_needs_only_the_model_dir_and_does_not_repeat_itself(trained):
    l2tl_main.main([f"--model_dir={trained}", "--mode=eval"])
    l2tl_main.main([f"--ckpt_path={trained}/model.ckpt-50", "--eval_split=l2l_valid"])
    assert [(line["global_step"], line.get("name")) for line in eval_lines(trained)] == [
        (60, None),
        (50, "l2l_valid"),
    ]


@pytest.mark.slow
def test_either_command_scores_either_head(trained, data_dir):
    finetune(data_dir, trained, "--mode=eval", "--run_once", "--cls_dense_name=final_target_dense")
    joint(data_dir, trained, "--mode=eval", "--target_dataset=source", "--cls_dense_name=final_dense_dst")
    usual, same, source = eval_lines(trained)
    assert same.pop("name") == "final_target_dense"
    assert same == pytest.approx(usual, rel=1e-4)
    assert source["name"] == "final_dense_dst"


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--model_type=resnet", "model_type is 'resnet' but was 'small'"),
        ("--target_dataset=source", "target_class_names is"),
        ("--target_num_classes=2", "has 3 classes"),
        ("--resnet_depth=18", "resnet_depth would do nothing with model_type=small"),
        ("--source_dataset=sorce", r"sorce is not a directory"),
        pytest.param(
            "--num_choices=7", r"logits_rl_w has shape.*num_choices is 7 but was 100", marks=pytest.mark.slow
        ),
    ],
)
def test_a_flag_that_contradicts_the_checkpoint_or_the_data_is_named(trained, data_dir, argument, message):
    before = snapshot(trained)
    with pytest.raises(UsageError, match=message):
        joint(data_dir, trained, "--train_steps=61", argument)
    assert snapshot(trained) == before


def test_a_target_without_the_joint_splits_is_told_how_to_get_them(data_dir, model_dir):
    with pytest.raises(UsageError, match="--l2l_valid_fraction"):
        joint(data_dir, model_dir, *SMALL, "--target_dataset=source")
    assert not os.path.exists(model_dir)


@pytest.fixture
def with_a_bad_record(data_dir, tmp_path):
    for name in ("source", "target"):
        shutil.copytree(data_dir / name, tmp_path / name)
    for split in ("train", "l2l_valid"):
        write_shard(
            tmp_path / "target" / f"{split}-00000-of-00001", [record(1), record(2, b"junk"), record(3)]
        )
    return tmp_path


@pytest.mark.parametrize(("command", "split"), [(finetune, "train"), (joint, "l2l_valid")])
def test_a_bad_record_is_named(with_a_bad_record, model_dir, command, split):
    with pytest.raises(UsageError, match=rf"target/{split}-00000-of-00001, record 2, .*--skip_bad_records"):
        command(with_a_bad_record, model_dir, *SMALL)
    assert not os.path.exists(model_dir)


@pytest.mark.slow
@pytest.mark.parametrize("command", [finetune, joint])
def test_a_bad_record_can_be_skipped(with_a_bad_record, model_dir, command, capsys):
    command(with_a_bad_record, model_dir, *SMALL, "--skip_bad_records", "--mode=train", "--train_steps=3")
    assert "Skipped 1 bad record:" in capsys.readouterr().err


@pytest.mark.slow
def test_divergence_names_the_loss_terms(data_dir, model_dir):
    with pytest.raises(estimators.NonFiniteLossError, match=r"target = .*source = .*weight_decay = "):
        joint(data_dir, model_dir, *SMALL, "--mode=train", "--train_steps=50", "--learning_rate=1e12")


FROZEN = ("--mode=train", "--train_steps=1", "--learning_rate=0", "--rl_learning_rate=0")


def test_a_warm_start_restores_weights_but_no_slot_and_no_controller(
    run_dir, data_dir, model_dir, monkeypatch
):
    hook = SignalAtStep(None)
    monkeypatch.setattr(program, "_OnStartHook", lambda *_: hook)
    joint(data_dir, model_dir, *SMALL, *FROZEN, f"--warm_start_ckpt_path={run_dir}")
    earlier = stored(run_dir)
    restored = {name for name, value in hook.at_start.items() if np.array_equal(value, earlier[name])}
    assert restored == {name for name in earlier if name.endswith(("/kernel", "/bias"))}
    assert len(restored) == 12


@pytest.mark.slow
def test_the_resnet_from_pretraining_through_joint_training_to_fine_tuning(data_dir, tmp_path, capsys):
    pre, both, last = (tmp_path / name for name in ("pre", "both", "last"))
    finetune(data_dir, pre, *RESNET, "--target_dataset=source", "--train_steps=3")
    still = [
        "--model_optimizer=momentum",
        "--base_learning_rate_scale=0",
        "--train_steps=1",
        "--transpose_input",
    ]
    joint(data_dir, both, *RESNET, *still, f"--warm_start_ckpt_path={pre}")
    finetune(
        data_dir,
        last,
        *RESNET,
        "--target_base_learning_rate=0",
        "--train_steps=1",
        f"--warm_start_from={both}",
    )
    assert "35 loaded, 0 missing, 0 reshaped" in capsys.readouterr().err
    head = "target_CLS/final_dense_dst/kernel"
    np.testing.assert_array_equal(stored(both)["target_CLS/dense/kernel"], stored(pre)[head])
    np.testing.assert_allclose(
        stored(last)[f"{head}/ExponentialMovingAverage"], stored(both)[head], rtol=1e-6
    )
    assert [len(eval_lines(path)) for path in (pre, both, last)] == [1, 1, 1]


@pytest.mark.slow
def test_a_plain_resnet_checkpoint_gives_the_source_head_and_blank_images_need_no_data(tmp_path, model_dir):
    shapes = {"conv2d/kernel": [7, 7, 3, 64], "dense/kernel": [128, 1001], "dense/bias": [1001]}
    values = {name: formula.weight(name, shape) for name, shape in shapes.items()}
    path = write_checkpoint(tmp_path / "resnet.ckpt", values)
    still = ["--base_learning_rate_scale=0", "--train_steps=1", "--mode=train", "--target_dataset=pets"]
    joint("null", model_dir, *RESNET, *still, f"--warm_start_ckpt_path={path}.index")
    np.testing.assert_array_equal(stored(model_dir)["target_CLS/dense/kernel"], values["dense/kernel"])
    assert stored(model_dir)["target_CLS/final_dense_dst/bias"].shape == (37,)


@pytest.mark.slow
def test_shards_made_elsewhere_count_a_source_from_1_and_a_target_from_0(tmp_path, model_dir):
    write_shard(tmp_path / "source" / "train-0", [record(1), record(2)])
    for split in ("train", "validation", "test"):
        write_shard(tmp_path / "target" / f"{split}-0", [record(label) for label in range(4)])
    joint(tmp_path, model_dir, *SMALL, "--src_num_classes=2", "--train_steps=2")
    assert stored(model_dir)["target_CLS/final_target_dense/bias"].shape == (4,)
    assert eval_lines(model_dir)[0]["top_1_accuracy"] == 0.25  # The four images are the same.


@pytest.mark.slow
def test_a_head_is_not_loaded_when_its_labels_counted_from_elsewhere(tmp_path, model_dir, capsys):
    """As with ImageNet's shards, whose 1 to 1000 give a head of 1001 as the target and as the source."""
    write_shard(tmp_path / "source" / "train-0", [record(1), record(2)])
    for split in ("l2l_train", "l2l_valid"):
        write_shard(tmp_path / "target" / f"{split}-0", [record(0), record(1)])
    pre = tmp_path / "pre"
    finetune(tmp_path, pre, *SMALL, "--target_dataset=source", "--mode=train", "--train_steps=1")
    joint(tmp_path, model_dir, *SMALL, *FROZEN, "--src_num_classes=3", f"--warm_start_ckpt_path={pre}")
    assert stored(pre)["target_CLS/final_dense_dst/bias"].shape == (3,)
    assert "The head target_CLS/final_dense_dst is newly initialized" in capsys.readouterr().err


@pytest.mark.slow
def test_heads_wider_than_the_data_stay_so_without_their_flags(data_dir, model_dir):
    joint(data_dir, model_dir, *SMALL, *FROZEN, "--src_num_classes=6", "--target_num_classes=10")
    joint(data_dir, model_dir, "--train_steps=2")
    assert [line["global_step"] for line in eval_lines(model_dir)] == [2]


def test_it_trains_on_two_replicas_from_a_checkpoint_of_one(trained, data_dir):
    before = stored(trained)
    joint(data_dir, trained, *SMALL, "--num_replicas=2", "--train_steps=62", "--use_async_checkpointing")
    after = stored(trained)
    assert (after.keys(), after["global_step"]) == (before.keys(), 62)
    assert np.any(after["rl_controller/logits_rl_w"] != before["rl_controller/logits_rl_w"])


@pytest.mark.slow
def test_the_tpu_check_passes_and_leaves_no_trace(data_dir, model_dir, capsys):
    joint(data_dir, model_dir, *SMALL, "--check_tpu", "--num_cores=2")
    assert "found no problem" in capsys.readouterr().err
    assert not os.path.exists(model_dir)
