"""`bin.estimator_gpus` from end to end, on a tiny backbone."""

import pathlib
import shutil
import signal

import numpy as np
import pytest
import tensorflow as tf

import estimators
from estimators import UsageError
from estimators.hooks.progress import Progress
from tests.keras_finetune.support import class_record, main, write_config, write_photos
from tests.support import processes
from tests.support.images import COLOURS, encode, patch, write_file, write_shard
from tests.support.model_dirs import checkpoint_steps, eval_lines, scalars, snapshot

MODEL = {"batch_norm_momentum": 0.5}
TRAIN = {"num_epochs": 6, "learning_rate": {"initial": "1e-2", "decay_factor": 0.5, "before_decay": 2}}
STEM = ["stem/conv/kernel", "batch_normalization/moving_mean"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Six epochs of three steps, with every default path, and exported."""
    root = tmp_path_factory.mktemp("run")
    write_config(root / "yaml/config.yaml", write_photos(root / "photos"), model=MODEL, train=TRAIN)
    with pytest.MonkeyPatch.context() as patcher:
        patcher.chdir(root)
        main("--export_dir=export", "--save_backbone=saved/backbone.h5", "--random_seed=1")
    return root


@pytest.fixture
def trained(run, model_dir):
    return shutil.copytree(run / "train_mobilenet", model_dir)


@pytest.fixture
def command(run, tmp_path, model_dir):
    def command(*flags, data=run / "photos", **sections):
        main(
            f"--config={write_config(tmp_path / 'c.yaml', data, **sections)}",
            f"--model_dir={model_dir}",
            *flags,
        )

    return command


def served(run, paths):
    (export,) = (run / "export").iterdir()
    signature = tf.saved_model.load(str(export)).signatures["serving_default"]
    return signature(image_bytes=tf.constant([path.read_bytes() for path in paths]))


def test_every_epoch_is_saved_and_evaluated(run):
    lines = eval_lines(run / "train_mobilenet")
    assert [line["global_step"] for line in lines] == [3, 6, 9, 12, 15, 18]
    assert checkpoint_steps(run / "train_mobilenet") == [3, 6, 9, 12, 15, 18]
    assert lines[-1].keys() == {"global_step", "acc", "loss"}
    assert lines[-1]["acc"] == 1


def test_the_configured_rate_and_decay_are_in_the_events(run):
    rates = scalars(run / "train_mobilenet")["learning_rate"]
    assert rates == pytest.approx({1: 0.01, 4: 0.01, 7: 0.005, 10: 0.005, 13: 0.0025, 16: 0.0025})


def test_the_loss_is_the_mean_over_examples_and_the_export_agrees(run, trained, command, tmp_path):
    # Of batches of 4, 4 and 2, the last holds the one wrong label.
    data = shutil.copytree(run / "photos", tmp_path / "photos")
    shutil.copy(data / "valid/blue/0.png", data / "valid/red/9.png")
    command("--mode=eval", "--run_once", data=data)
    outputs = served(run, sorted(data.glob("valid/*/*")))
    labels = [0, 0, 0, 1, 1, 1, 2, 2, 2, 2]
    assert outputs["classes"].numpy().tolist() == [*labels[:-1], 0]
    expected = -np.log(outputs["probabilities"].numpy()[range(10), labels]).mean()
    assert eval_lines(trained)[-1] == pytest.approx(
        {"global_step": 18, "acc": 0.9, "loss": expected}, rel=1e-4
    )
    assert next(run.glob("export/*/assets.extra/labels.txt")).read_text() == "blue\ngreen\nred\n"


def test_predictions_need_only_the_model_dir(trained, tmp_path, capsys):
    paths = [write_file(tmp_path / f"new/{c} é.JPG", encode(patch(COLOURS[c], 99))) for c in COLOURS]
    main(f"--model_dir={trained}", "--mode=predict", f"--images={tmp_path}/new", "--top_k=2")
    rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    assert [(row[0], row[1].split()[0], len(row)) for row in rows] == [
        (str(path), name, 3) for path, name in zip(paths, COLOURS, strict=True)
    ]


def test_an_evaluator_ends_at_the_last_step(trained, command):
    pathlib.Path(trained, "eval_results.jsonl").unlink()
    command("--mode=eval", model={"weights": "imagenet"}, train=TRAIN)
    assert [line["global_step"] for line in eval_lines(trained)] == [18]


def test_other_validation_images_are_evaluated_anew(run, trained, command, tmp_path):
    command("--mode=eval", train=TRAIN)
    assert len(eval_lines(trained)) == 6
    data = shutil.copytree(run / "photos", tmp_path / "photos")
    shutil.copy(data / "valid/blue/0.png", data / "valid/red/9.png")
    command("--mode=eval", data=data, train=TRAIN)
    assert [line["acc"] for line in eval_lines(trained)[6:]] == pytest.approx([0.9])


def test_a_run_without_settings_needs_its_config(run, trained, command, capsys):
    pathlib.Path(trained, "settings.json").unlink()
    predict = ("--mode=predict", f"--images={run}/photos/valid/red/0.png")
    with pytest.raises(UsageError, match="Pass its --config"):
        main(f"--model_dir={trained}", *predict)
    command(*predict, dataset={"names_to_labels": ["b", "g", "r"]})
    shown = capsys.readouterr()
    assert shown.out.split("\t")[1].startswith("r ")
    assert "set model.preprocess_input to false" in shown.err


@pytest.mark.parametrize("source", ["saved/backbone.h5", "train_mobilenet"])
def test_fine_tuning_starts_from_the_saved_backbone(run, command, model_dir, source):
    command(
        "--mode=train",
        f"--weights={run / source}",
        dataset={"num_classes": 5},
        model={"batch_norm_momentum": 1},
        train={"learning_rate": {"initial": 1e-30}, "classification": {"classification_layers": [7]}},
    )
    for name in STEM:
        earlier = tf.train.load_variable(str(run / "train_mobilenet"), name)
        assert earlier.any()
        np.testing.assert_array_equal(tf.train.load_variable(model_dir, name), earlier)
    assert tf.train.load_variable(model_dir, "dense_1/kernel").shape == (7, 5)


@pytest.mark.parametrize("channels", [1, 4])
def test_other_channels_and_a_sigmoid_head_train_and_serve(run, command, model_dir, tmp_path, channels):
    command(
        "--mode=train",
        f"--export_dir={tmp_path}/export",
        "--random_seed=1",
        model={"input_shape": [32, 40, channels]},
        train={"classification": {"classification_type": "multilabel"}},
    )
    assert tf.train.load_variable(model_dir, STEM[0]).shape == (8, 8, channels, 4)
    jpeg = write_file(tmp_path / "a.jpg", encode(patch(COLOURS["red"]), "JPEG"))
    totals = served(tmp_path, [jpeg, run / "photos/valid/red/0.png"])["probabilities"].numpy().sum(1)
    assert np.all(np.abs(totals - 1) > 1e-3)


def test_a_stopped_run_resumes_and_a_finished_one_is_unchanged(
    run, command, model_dir, tmp_path, monkeypatch
):
    def stop_at_step_4(progress, done, *details, **options):
        if done == 4:
            signal.raise_signal(signal.SIGTERM)

    weights = shutil.copy(run / "saved/backbone.h5", tmp_path)
    settings = {"model": {"weights": weights}, "train": {"num_epochs": 3}}
    with monkeypatch.context() as patcher:
        patcher.setattr(Progress, "show", stop_at_step_4)
        with pytest.raises(estimators.Interrupted):
            command(**settings)
    assert checkpoint_steps(model_dir) == [3, 4]
    pathlib.Path(weights).unlink()
    command(**settings)
    assert [line["global_step"] for line in eval_lines(model_dir)] == [3, 6, 9]
    finished = snapshot(model_dir)
    command(**settings)
    assert snapshot(model_dir) == finished


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"model": {"weights": "other.h5"}}, "model.weights is 'other.h5' but was 'none'"),
        ({"model": {"name": "vgg16"}}, "model.name is 'vgg16' but was 'mobilenet'"),
        ({"dataset": {"names_to_labels": ["red", "green", "blue"]}}, "dataset.names_to_labels is"),
        ({"train": {"optimizer_noun": "rmsprop", "num_epochs": 9}}, "train.optimizer_noun is 'rmsprop'"),
    ],
)
def test_settings_that_contradict_the_run_are_named(trained, command, sections, message):
    before = snapshot(trained)
    with pytest.raises(UsageError, match=message):
        command(**sections)
    assert snapshot(trained) == before


@pytest.mark.parametrize(
    ("flags", "sections", "message"),
    [
        ([], {"train": {"batch_size": 13}}, "train.batch_size is 13, but dataset.num_samples is only 12"),
        ([], {"train": {"learning_rate": {"before_decay": 0.1}}}, "before_decay is 0.1"),
        ([], {"dataset": {"file_pattern": "phase_name/*/*.jpg"}}, "matches no file: tried train/"),
        ([], {"dataset": {"file_pattern": "all.tfrecord"}}, "one file for both splits"),
        ([], {"dataset": {"num_classes": 2}}, r"red/0\.png is of the class 'red'"),
        ([], {"data": "absent"}, "dataset_dir is absent"),
        (["--weights=absent.h5"], {}, "weights is absent.h5"),
        (["--weights=a.h5", "--save_backbone=./a.h5"], {}, "the file of the first weights"),
        (["--mode=export"], {}, "needs --export_dir or --save_backbone"),
        (["--mode=eval", "--run_once"], {}, "no checkpoint"),
    ],
)
def test_a_mistake_shows_before_anything_is_written(command, model_dir, flags, sections, message):
    with pytest.raises(UsageError, match=message):
        command(*flags, **sections)
    assert not pathlib.Path(model_dir).exists()


def test_a_bad_image_is_named_or_skipped(command, model_dir, tmp_path):
    data = write_photos(tmp_path / "photos")
    write_file(data / "valid/red/torn é.png", b"\x89PNG")
    with pytest.raises(UsageError, match=r"torn é\.png is not an image.*--skip_bad_records"):
        command(data=data)
    assert not pathlib.Path(model_dir).exists()
    command("--skip_bad_records", data=data)
    assert eval_lines(model_dir)[-1]["skipped_records"] == 1


def test_records_are_counted_and_both_splits_are_checked_first(command, model_dir, tmp_path):
    settings = {"data": tmp_path, "dataset": {"file_pattern": "x_*.tfrecord"}}
    write_shard(tmp_path / "x_train.tfrecord", [class_record(number % 4) for number in range(9)])
    with pytest.raises(UsageError, match=r"tried x_valid\.tfrecord, x_eval\.tfrecord"):
        command(**settings)
    write_shard(tmp_path / "x_eval.tfrecord", [class_record(0), class_record(4)])
    with pytest.raises(UsageError, match=r"x_eval\.tfrecord, record 2, has the class index 4"):
        command(**settings)
    command("--skip_bad_records", **settings)
    saved = estimators.load_settings(model_dir)
    assert (saved["dataset.num_samples"], saved["dataset.num_classes"]) == (9, 4)
    assert [(line["global_step"], line["skipped_records"]) for line in eval_lines(model_dir)] == [(2, 1)]


def test_a_bad_config_is_answered_before_tensorflow_loads(tmp_path):
    write_file(tmp_path / "tensorflow.py", b"raise SystemExit('imported')")
    write_config(tmp_path / "yaml/config.yaml", "photos", train={"batch_size": "many"})
    result = processes.python("-m", "bin.estimator_gpus", cwd=tmp_path)
    assert result.returncode == 2
    assert (
        result.stderr == "error: yaml/config.yaml: train.batch_size is 'many'; it must be a whole number.\n"
    )


def test_two_replicas_take_the_step_of_one_when_batch_norm_sees_the_same(tmp_path):
    photos = tmp_path / "photos"
    for name in ("train/a/0.png", "train/a/1.png", "train/a/2.png", "train/b/0.png", "valid/a/0.png"):
        write_file(photos / name, encode(patch((200, 30, 30))))
    train = {"num_epochs": 1, "optimizer_noun": "gradient_descent", "learning_rate": {"initial": 0.1}}
    config = write_config(tmp_path / "c.yaml", photos, train=train)
    for count in (1, 2):
        main(
            f"--config={config}",
            f"--model_dir={tmp_path}/{count}",
            f"--num_replicas={count}",
            "--random_seed=1",
        )
    one, two = (tf.train.load_checkpoint(f"{tmp_path}/{count}") for count in (1, 2))
    names = one.get_variable_to_shape_map()
    assert two.get_variable_to_shape_map() == names
    for name in (name for name in names if name.endswith("bias")):
        np.testing.assert_allclose(two.get_tensor(name), one.get_tensor(name), atol=1e-5, err_msg=name)
