"""`bin.inception_main` from end to end, on a short trunk."""

import json
import os
import pathlib
import re
import shutil
import signal
import uuid

import numpy as np
import psutil
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image

import estimators
from bin import demo, inception_main
from bin.common import command_line
from bin.programs.inception.program import Inception
from estimators import Device, UsageError, devices
from estimators.checkpoints import saved_settings
from input_pipelines import imagenet
from model_fns.inception_v4 import inception_model_fn
from params.inception import InceptionParams
from tests.golden import formula
from tests.support import processes
from tests.support.images import COLOURS, encode, patch, read_split, record, write_file, write_shard
from tests.support.model_dirs import checkpoint_steps, eval_lines, scalars, snapshot, write_checkpoint
from tests.support.short_inception import SMALL, main, short_trunk

QUICK = ("--optimizer=adam", "--learning_rate=0.3", "--cold_learning_rate=0.01", "--batch_norm_decay=0.5")


def prepared(*arguments):
    """The program with its settings merged, before it runs."""
    program = Inception(command_line.parse(InceptionParams, arguments, ""))
    program.prepare()
    return program


def published_checkpoint(directory):
    """Laid out as slim's: one file in the V1 format, with 1001 classes and no `checkpoint` file."""
    with tf.Graph().as_default():
        inception_model_fn(tf.zeros([1, 75, 75, 3]), None, "infer", {})
        values = {v.op.name: formula.weight(v.op.name, v.shape) for v in tf.global_variables()}
    directory.mkdir()
    return write_checkpoint(directory / "inception_v4.ckpt", values, write_version=tf.train.SaverDef.V1)


@pytest.fixture(scope="module")
def run_dir(data_dir, tmp_path_factory):
    """A warm-started run of 40 steps, evaluated at 20 and 40, and exported."""
    root = tmp_path_factory.mktemp("run")
    with short_trunk():
        published_checkpoint(root / "published")
    paths = [f"--data_dir={data_dir}", f"--model_dir={root}/model", f"--export_dir={root}/export"]
    main(
        *paths,
        *SMALL,
        *QUICK,
        f"--warm_start_from={root}/published",
        "--train_steps=40",
        "--train_steps_per_eval=20",
    )
    return root


@pytest.fixture
def trained(run_dir, model_dir):
    shutil.copytree(run_dir / "model", model_dir)
    return model_dir


def test_from_class_folders_to_predictions_by_name(run_dir, tmp_path, capsys):
    assert eval_lines(run_dir / "model")[-1]["accuracy"] == 1
    for name, colour in COLOURS.items():
        write_file(tmp_path / f"a {name}, new.JPG", encode(patch(colour, seed=99)))
    capsys.readouterr()
    main(f"--model_dir={run_dir}/model", "--mode=predict", f"--images={tmp_path}")
    rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    assert [(row[0], row[1].split()[0]) for row in rows] == [
        (f"{tmp_path}/a {c}, new.JPG", c) for c in COLOURS
    ]
    assert {cell.split()[0] for cell in rows[0][1:]} == set(COLOURS)


@pytest.mark.parametrize("trunk", ["short", pytest.param("whole", marks=pytest.mark.slow)])
def test_a_warm_start_keeps_all_but_the_class_layers(data_dir, model_dir, tmp_path, capsys, trunk, request):
    if trunk == "short":
        request.getfixturevalue("with_short_trunk")
    source = published_checkpoint(tmp_path / "published")
    frozen = [
        "--cold_learning_rate=0",
        "--learning_rate=0",
        "--optimizer=sgd",
        "--train_steps=1",
        "--mode=train",
    ]
    paths = [f"--data_dir={data_dir}", f"--model_dir={model_dir}", f"--warm_start_from={source}"]
    inception_main.main([*paths, *SMALL, *frozen])
    counts = "20 loaded, 0 missing, 4 reshaped" if trunk == "short" else "596 loaded, 0 missing, 2 reshaped"
    assert counts in capsys.readouterr().err
    name = "InceptionV4/Conv2d_1a_3x3/weights"
    for stored in (name, f"{name}/ExponentialMovingAverage"):
        np.testing.assert_array_equal(
            tf.train.load_variable(model_dir, stored), formula.weight(name, [3, 3, 3, 32])
        )
    assert tf.train.load_variable(model_dir, "InceptionV4/Logits/Logits/biases").shape == (4,)


@pytest.fixture
def with_short_trunk():
    with short_trunk():
        yield


def test_the_host_call_summaries_are_in_the_events(run_dir):
    written = scalars(run_dir / "model", "events.*.v2")
    assert written.keys() == {"loss", "learning_rate", "current_epoch"}
    assert written["current_epoch"] == {step: (step - 1) * 8 // 21 for step in range(1, 41)}
    assert written["learning_rate"][1] == pytest.approx(0.01)
    assert written["learning_rate"][10] == pytest.approx(0.3 * 8 / 256 / 0.94**1.5 * 0.94)
    assert written["loss"][40] < written["loss"][1]


def test_skip_host_call_writes_none(model_dir):
    main(
        f"--model_dir={model_dir}",
        *SMALL,
        "--use_data=fake",
        "--mode=train",
        "--train_steps=1",
        "--skip_host_call",
    )
    assert scalars(model_dir).keys() & {"loss", "learning_rate"} == {"loss"}


def test_the_export_gives_the_probabilities_of_predict_and_evaluation_agrees(
    run_dir, data_dir, with_short_trunk
):
    examples = read_split(data_dir, "validation")
    images = [example["image/encoded"].bytes_list.value[0] for example in examples]
    (export,) = (run_dir / "export").iterdir()
    signatures = tf.saved_model.load_v2(str(export)).signatures
    assert set(signatures) >= {"classify", "serving_default"}
    served = signatures["serving_default"](image_bytes=tf.constant(images))
    assert set(served) == {"classes", "probabilities"}
    assert (export / "assets.extra" / "labels.txt").read_text() == "(unused)\nblue\ngreen\nred\n"

    model_dir = str(run_dir / "model")
    estimator = prepared("--mode=predict", f"--model_dir={model_dir}", "--images=unread").estimator
    predicted = list(estimators.predict(estimator, imagenet.encoded_images_input_fn(lambda: images)))
    np.testing.assert_allclose(served["probabilities"], [p["probabilities"] for p in predicted], atol=1e-6)

    # The recorded loss is the mean over all 9 images, though batches of 4 leave a last one of 1.
    targets = (
        0.9 * np.eye(4)[[example["image/class/label"].int64_list.value[0] for example in examples]] + 0.1 / 4
    )
    loss = 0
    for head, share in (("Logits", 1), ("AuxLogits", 0.4)):
        logits = np.float64([p[head] for p in predicted])
        loss += share * np.mean(np.log(np.exp(logits).sum(1)) - (targets * logits).sum(1))
    reader = tf.train.load_checkpoint(model_dir)
    averages = [
        name
        for name in reader.get_variable_to_shape_map()
        if name.endswith("weights/ExponentialMovingAverage")
    ]
    loss += 4e-5 * sum(np.square(reader.get_tensor(name)).sum() / 2 for name in averages)
    assert eval_lines(model_dir)[-1]["loss"] == pytest.approx(loss, rel=1e-5)


def test_an_older_checkpoint_scores_as_it_did_and_not_as_its_raw_weights(trained, data_dir):
    older = [
        f"--data_dir={data_dir}",
        f"--model_dir={trained}",
        "--mode=eval",
        f"--checkpoint_path={trained}/model.ckpt-20",
    ]
    main(*older, "--transpose_enabled")
    main(*older, "--nomoving_average")
    at_20, at_40, again, raw = eval_lines(trained)
    assert again == pytest.approx(at_20, rel=1e-5)
    assert raw["global_step"] == 20
    assert at_40["loss"] != pytest.approx(at_20["loss"], rel=1e-4) != raw["loss"]


def test_eval_mode_ends_at_the_runs_last_step_and_run_once_repeats(trained, data_dir):
    arguments = [f"--data_dir={data_dir}", f"--model_dir={trained}", "--mode=eval"]
    main(*arguments)
    main(*arguments, "--run_once", "--eval_total_size=3")
    assert [line["global_step"] for line in eval_lines(trained)] == [20, 40, 40]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--num_classes=9", "num_classes is 9 but was 4"),
        ("--num_classes=3", r"labels in \S+ go from 1 to 3. Make it 4"),
        ("--preprocessing=vgg", "preprocessing is 'vgg' but was 'inception'"),
        ("--optimizer=RMS", r"RMSProp is not there.*optimizer is 'RMS' but was 'adam'"),
        ("--width=130", r"Conv2d_2a/weights has shape.*width is 130 but was 75"),
    ],
)
def test_a_flag_that_contradicts_the_checkpoint_is_named(trained, data_dir, argument, message):
    before = snapshot(trained)
    with pytest.raises(UsageError, match=message):
        main(f"--data_dir={data_dir}", f"--model_dir={trained}", "--train_steps=41", argument)
    assert snapshot(trained) == before


def test_other_classes_may_not_be_trained_into_the_same_run(trained, data_dir, tmp_path):
    other = shutil.copytree(data_dir, tmp_path / "other")
    info = json.loads((other / "dataset.json").read_text())
    (other / "dataset.json").write_text(json.dumps({**info, "class_names": ["a", "b", "c"]}))
    with pytest.raises(UsageError, match=r"class_names is \['a', 'b', 'c'\] but was \['blue'"):
        main(f"--data_dir={other}", f"--model_dir={trained}", "--train_steps=41")


def test_a_directory_from_the_original_program_predicts_by_number(trained, photos, capsys):
    pathlib.Path(trained, "settings.json").unlink()
    main(
        f"--model_dir={trained}",
        *SMALL,
        "--mode=predict",
        f"--images={photos}/red/0.jpg,{photos}/bl*/1.jpg",
        "--top_k=1",
    )
    assert [line.split("\t")[1].split()[0] for line in capsys.readouterr().out.splitlines()] == ["3", "1"]


def test_a_bad_image_to_predict_is_named_or_skipped(run_dir, photos, tmp_path, capsys):
    bad = write_file(tmp_path / "bad.jpg", b"text")
    arguments = [f"--model_dir={run_dir}/model", "--mode=predict", "--images", bad, photos / "red" / "0.jpg"]
    with pytest.raises(UsageError, match=r"bad\.jpg is not an image"):
        main(*arguments)
    main(*arguments, "--skip_bad_records")
    assert len(capsys.readouterr().out.splitlines()) == 1


def test_foreign_shards_with_a_bad_record(tmp_path, model_dir, capsys):
    write_shard(tmp_path / "data" / "train-00000-of-00001", [record(label) for label in (0, 1, 6)] * 3)
    write_shard(tmp_path / "data" / "validation-00000-of-00001", [record(1), record(1, b"junk"), record(0)])
    arguments = [f"--data_dir={tmp_path}/data", f"--model_dir={model_dir}", *SMALL, "--train_steps=1"]
    with pytest.raises(UsageError, match="validation-00000-of-00001, record 2"):
        main(*arguments)
    assert not os.path.exists(model_dir)
    main(*arguments, "--skip_bad_records")
    assert eval_lines(model_dir)[0]["skipped_records"] == 1
    saved = estimators.load_settings(model_dir)
    assert (saved["num_classes"], saved["num_train_images"]) == (7, 9)


def test_a_bad_record_deep_in_the_data_stops_training_by_name(tmp_path, model_dir):
    write_shard(tmp_path / "train-0", [record(1)] * 300 + [record(1, b"junk")])
    arguments = [
        f"--data_dir={tmp_path}",
        f"--model_dir={model_dir}",
        *SMALL,
        "--mode=train",
        "--train_steps=99",
    ]
    with pytest.raises(UsageError, match="train-0, record 301"):
        main(*arguments, "--followup_shuffle_buffer_size=0")
    assert checkpoint_steps(model_dir) == [37]  # The work up to it is kept.


@pytest.mark.slow
def test_it_trains_resumes_and_exports_in_a_bucket(data_dir, monkeypatch):
    def move_folder(source, target):
        """`gs://` moves a folder's files with it. `ram://` leaves them behind."""
        source, target = os.fsdecode(source), os.fsdecode(target)
        for folder, _, names in list(tf.gfile.Walk(source)):
            tf.gfile.MakeDirs(folder.replace(source, target))
            for path in (os.path.join(folder, name) for name in names):
                tf.io.gfile.rename(path, path.replace(source, target))
        tf.gfile.DeleteRecursively(source)

    monkeypatch.setattr(tf.gfile, "Rename", move_folder)
    bucket = f"ram://{uuid.uuid4().hex}"
    tf.gfile.MakeDirs(f"{bucket}/data")
    for path in data_dir.iterdir():
        tf.gfile.Copy(str(path), f"{bucket}/data/{path.name}")
    arguments = [f"--data_dir={bucket}/data", f"--model_dir={bucket}/model", *SMALL]
    main(*arguments, "--train_steps=1")
    main(*arguments, "--train_steps=3", f"--export_dir={bucket}/export")
    assert [line["global_step"] for line in eval_lines(f"{bucket}/model")] == [1, 3]
    assert len(tf.gfile.Glob(f"{bucket}/export/[0-9]*/saved_model.pb")) == 1


WITHOUT_SOCKETS = """
import os, runpy, sys
def refuse(event, args):
    events = ("socket.connect", "socket.bind", "socket.getaddrinfo", "socket.sendto")
    if event in events and args[1] != ("::1", 0):
        print("A socket was used:", event, args, file=sys.stderr)
        os._exit(99)
sys.addaudithook(refuse)
runpy.run_module("tests.support.short_inception", run_name="__main__")
"""


@pytest.mark.slow
def test_stop_and_resume_as_a_process_that_opens_no_socket(data_dir, model_dir):
    """The one address allowed is urllib3's test, at import, of whether this machine has IPv6."""
    arguments = [f"--data_dir={data_dir}", f"--model_dir={model_dir}", *SMALL]
    with processes.started("-c", WITHOUT_SOCKETS, *arguments) as trainer:
        processes.read_until(trainer, "step 1/80000")
        # Python's audit hook cannot see a socket that TensorFlow's C++ code opens.
        assert psutil.Process(trainer.pid).net_connections("inet") == []
        trainer.send_signal(signal.SIGTERM)
        assert trainer.wait() == 143
    (stopped_at,) = checkpoint_steps(model_dir)
    result = processes.python("-c", WITHOUT_SOCKETS, *arguments, f"--train_steps={stopped_at + 2}")
    assert result.returncode == 0, result.stderr
    assert not re.search("deprecat|warning", result.stderr, re.IGNORECASE)
    assert [line["global_step"] for line in eval_lines(model_dir)] == [stopped_at + 2]


def test_default_batches_shrink_to_fit_a_small_machine_but_given_ones_stand(monkeypatch, model_dir, capsys):
    monkeypatch.setattr(Device, "memory_bytes", lambda device: 16e9)
    arguments = [f"--model_dir={model_dir}", "--use_data=fake"]
    fitted = prepared(*arguments).settings
    assert (fitted.train_batch_size, fitted.eval_batch_size) == (16, 64)
    assert "using 16" in capsys.readouterr().err
    assert prepared(*arguments, "--train_batch_size=256").settings.train_batch_size == 256


@pytest.mark.parametrize(
    ("gpus", "sizes"), [([15e9], (32, 256)), ([15e9, 40e9], (64, 256)), ([80e9], (256, 1024))]
)
def test_default_batches_fit_the_smallest_gpu(monkeypatch, model_dir, gpus, sizes):
    monkeypatch.setattr(devices, "gpu_memory_bytes", lambda: gpus)
    fitted = prepared(f"--model_dir={model_dir}", "--use_data=fake").settings
    assert (fitted.train_batch_size, fitted.eval_batch_size) == sizes


def test_the_demo_leaves_a_picture_and_a_log(tmp_path, with_short_trunk, capsys):
    demo.main([f"--output_dir={tmp_path}", "--train_steps=2"])
    assert re.search(r"The export got \d+ of 40", capsys.readouterr().err)
    assert np.asarray(Image.open(tmp_path / "predictions.png")).std() > 50
    assert scalars(tmp_path / "model")["learning_rate"].keys() == {1, 2}


def test_a_resume_keeps_the_recipe_of_its_optimizer(trained):
    settings = prepared(f"--model_dir={trained}", "--use_data=fake", "--batch_norm_decay=0.7").settings
    assert (settings.optimizer, settings.learning_rate, settings.batch_norm_decay) == ("adam", 0.3, 0.7)


def test_following_a_run_ends_at_the_timeout_and_a_partial_score_hides_no_whole_one(trained, data_dir):
    follow = [f"--model_dir={trained}", f"--data_dir={data_dir}", "--mode=eval", "--train_steps=99"]
    for size in (0, 1, 1):
        main(*follow, "--eval_timeout=0", "--min_eval_interval=0", f"--eval_total_size={size}")
    assert [line["global_step"] for line in eval_lines(trained)] == [20, 40, 40]


@pytest.mark.slow
def test_it_trains_on_two_replicas_from_a_checkpoint_of_one(trained, data_dir):
    names = tf.train.list_variables(trained)
    main(f"--model_dir={trained}", f"--data_dir={data_dir}", "--num_replicas=2", "--train_steps=42")
    assert tf.train.list_variables(trained) == names
    main(f"--model_dir={trained}", f"--data_dir={data_dir}", "--mode=eval", "--run_once")
    before, on_two, on_one = eval_lines(trained)[-3:]
    assert on_two == pytest.approx(on_one, rel=1e-5)
    assert (on_two["global_step"], on_two["accuracy"]) == (42, before["accuracy"])


@pytest.mark.slow
def test_the_tpu_check_passes_and_leaves_no_trace(data_dir, model_dir, capsys):
    main(f"--model_dir={model_dir}", f"--data_dir={data_dir}", *SMALL, "--check_tpu", "--num_shards=2")
    assert "found no problem" in capsys.readouterr().err
    assert not pathlib.Path(model_dir).exists()


def test_a_resume_on_a_larger_gpu_keeps_the_batch_that_sets_the_schedule(monkeypatch, model_dir):
    monkeypatch.setattr(devices, "gpu_memory_bytes", lambda: [15e9])
    arguments = (f"--model_dir={model_dir}", "--use_data=fake")
    first = prepared(*arguments).settings_to_save()
    write_checkpoint(pathlib.Path(model_dir, "model.ckpt-1"), {"global_step": np.int64(1)})
    saved_settings.save(str(model_dir), first)
    monkeypatch.setattr(devices, "gpu_memory_bytes", lambda: [80e9])
    assert prepared(*arguments).settings.train_batch_size == 32
