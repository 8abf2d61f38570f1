"""LAG's three commands, on a tiny model."""

import io
import json
import shutil
import signal

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image

from bin import lag_candidates, lag_evaluate, lag_main
from estimators import UsageError
from tests.progressive.records import pixels, record
from tests.progressive.toy import stored
from tests.support import processes
from tests.support.images import encode, write_file, write_shard
from tests.support.model_dirs import checkpoint_steps, eval_lines, scalars, snapshot

TINY = ("--blocks=1", "--filters=4", "--filters_min=2", "--noise_dim=2", "--weight_avg=0.5")
SHORT = (*TINY, "--batch=256", "--training_kimg=1", "--transition_kimg=1")
ONE_PHASE = (*TINY, "--scale=2", "--batch=256", "--training_kimg=1")
NAME = (
    "mnist/average4X/LAG_batch256_blocks1_filters4_filters_min2_lod_min1_lr0.001_mse_weight10.0_noise_dim2_"
    "training_kimg1_transition_kimg1_ttur4_wass_target1.0_weight_avg0.5"
)
TEST_IMAGES = pixels(1, 11, 28, 28)


@pytest.fixture(autouse=True)
def no_data_directory(monkeypatch):
    monkeypatch.delenv("ML_DATA", raising=False)


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    write_shard(folder / "mnist-train.tfrecord", map(record, pixels(0, 300, 28, 28)))
    write_shard(folder / "mnist-test.tfrecord", map(record, TEST_IMAGES))
    return folder


def train(data_dir, train_dir, *more):
    """Trains stage 1, and the fade into stage 2."""
    paths = [f"--data_dir={data_dir}", f"--train_dir={train_dir}"]
    lag_main.main(["--dataset=mnist", *paths, *SHORT, "--total_kimg=2", *more])


@pytest.fixture(scope="module")
def trained(data_dir, tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    train(data_dir, root)
    return root


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy") / NAME


@pytest.fixture
def photos(tmp_path):
    for number, image in enumerate(pixels(2, 40, 8, 10, 3)):
        write_file(
            tmp_path / "my photos" / ("train" if number else "test") / f"{number:02}.png", encode(image)
        )
    return [f"--dataset={tmp_path / 'my photos'}", "--image_size=8", f"--train_dir={tmp_path / 'runs'}"]


def test_growing_carries_over_weights_averages_and_optimizer_state(trained):
    before, after = (stored(trained / NAME / f"tf/stage_{stage}/model.ckpt-4") for stage in (1, 2))
    assert {name: after[name] for name in before} == before
    assert before["opt_1/beta2_power_1"] == pytest.approx(0.99**5)
    assert after["opt_2/beta2_power_1"] == pytest.approx(0.99)
    old, new = "sres/stage_1/conv2d_scaled/kernel", "sres/stage_2/conv2d_scaled/kernel"
    assert after[f"{old}/ExponentialMovingAverage"] != after[old]
    assert after[f"{new}/ExponentialMovingAverage"] == after[new]


def test_summaries_fit_a_small_grey_test_set(trained):
    stage = trained / NAME / "tf/stage_1"
    assert scalars(stage).keys() >= {"dreal", "dfake", "gp", "gfake", "gmse", "rmse_ema", "lod_1"}
    (events,) = stage.glob("events.*")
    values = (value for event in tf.train.summary_iterator(str(events)) for value in event.summary.value)
    png = next(value.image.encoded_image_string for value in values if value.tag.startswith("samples"))
    picture = np.asarray(Image.open(io.BytesIO(png)))
    assert picture.shape == (2 * 28, 8 * 3 * 28)
    np.testing.assert_array_equal(picture[28:, 3 * 28 : 4 * 28], TEST_IMAGES[9])


def test_a_finished_run_is_unchanged_by_a_rerun(data_dir, run, capsys):
    before = snapshot(run)
    train(data_dir, run.parents[2])
    assert snapshot(run) == before
    assert capsys.readouterr().out == f"{run}\n"


@pytest.mark.slow
def test_another_folder_of_the_same_name_neither_resumes_nor_resets_the_run(photos, tmp_path):
    lag_main.main([*photos, *ONE_PHASE])
    before = snapshot(tmp_path / "runs")
    other = shutil.copytree(tmp_path / "my photos", tmp_path / "other/my photos")
    flags = [f"--dataset={other}", *photos[1:], *ONE_PHASE]
    lag_main.main(flags)
    for path in other.glob("*/*.png"):
        path.write_bytes(encode(pixels(3, 8, 10, 3)))
    for more in ([], ["--reset"]):
        with pytest.raises(UsageError, match="another folder of that name"):
            lag_main.main([*flags, *more])
    assert snapshot(tmp_path / "runs") == before


def test_candidates(run, tmp_path):
    before, path = snapshot(run), tmp_path / "new folder/grid.png"
    lag_candidates.main(
        [f"--ckpt={run}/", "--samples=9,2-3,3", "--ncand=3", "--batch=2", f"--save_to={path}"]
    )
    cells = np.asarray(Image.open(path)).reshape(3, 28, 5, 28).transpose(2, 0, 1, 3)
    originals = TEST_IMAGES[[2, 3, 9]]
    np.testing.assert_array_equal(cells[0], originals)
    np.testing.assert_allclose(cells[1], repeated(originals), atol=0.51)
    assert (cells[2] != cells[4]).any()
    with pytest.raises(UsageError, match="samples has 11, but mnist has only the test images 0 to 10"):
        lag_candidates.main([f"--ckpt={run}", "--samples=11", f"--save_to={path}"])
    assert snapshot(run) == before


def repeated(images):
    return images.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).repeat(4, 1).repeat(4, 2)


def test_evaluation_scores_each_image_once(run, tmp_path, capsys):
    lag_evaluate.main([f"--ckpt={run}", "--batch=4"])
    scores = json.loads(capsys.readouterr().out)
    assert eval_lines(run) == [scores]
    assert (scores["global_step"], scores["lod"], scores["images"]) == (8, 2, 11)

    path = tmp_path / "all.png"
    lag_candidates.main([f"--ckpt={run}", "--samples=0-10", "--ncand=1", "--bicubic", f"--save_to={path}"])
    cells = np.asarray(Image.open(path), float).reshape(11, 28, 4, 28).transpose(2, 0, 1, 3)
    small = repeated(TEST_IMAGES)[:, ::4, ::4].astype(np.float32)
    bicubic = np.array([Image.fromarray(image).resize((28, 28), Image.BICUBIC) for image in small])
    np.testing.assert_allclose(cells[2], bicubic, atol=0.6)
    for name, images in {
        "rmse": cells[3],
        "rmse_repeated": repeated(TEST_IMAGES),
        "rmse_bicubic": bicubic,
    }.items():
        assert scores[name] == pytest.approx(np.sqrt(np.mean((images - TEST_IMAGES) ** 2)), abs=0.02)


@pytest.mark.slow
def test_all_checkpoints_are_scored_in_order_and_the_best_is_kept(run, capsys):
    for path in (run / "tf").glob("stage_2/model.ckpt-4.*"):
        path.unlink()
    (run / "tf/stage_2/checkpoint").unlink()
    lag_evaluate.main([f"--ckpt={run}", "--eval_all_checkpoints", "--keep_best_checkpoint=rmse"])
    lines = eval_lines(run)
    assert [line["global_step"] for line in lines] == [4, 8]
    assert len(list(run.glob("best/*/*.index"))) == 1
    lag_evaluate.main([f"--ckpt={run}/best"])
    assert eval_lines(run)[-1] == min(lines, key=lambda line: line["rmse"])


def test_a_directory_laid_out_as_the_original_left_it(data_dir, run, monkeypatch, capsys):
    """It saved no settings, and absolute paths. This one was stopped as its fade began."""
    monkeypatch.setenv("ML_DATA", str(data_dir))
    for pattern in ("*/settings.json", "*/model.ckpt-8.*"):
        for path in (run / "tf").glob(pattern):
            path.unlink()
    (run / "tf/stage_2/checkpoint").write_text('model_checkpoint_path: "/old/tf/stage_2/model.ckpt-4"')
    for ckpt in (run, run / "tf/stage_1/model.ckpt-4.index"):
        lag_evaluate.main([f"--ckpt={ckpt}"])
    fading, steady = eval_lines(run)
    assert (fading["global_step"], fading["lod"]) == (4, 1)
    assert fading["rmse"] == pytest.approx(steady["rmse"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Seed")
def test_a_late_bad_image_saves_the_work_and_skipping_finishes_it(photos, tmp_path, capsys):
    flags = [*photos, *TINY, "--scale=2", "--batch=4", "--training_kimg=1", "--random_seed=1"]
    write_file(tmp_path / "my photos/train/zz.png", b"no image")
    with pytest.raises(UsageError, match=r"zz.png is not an image"):
        lag_main.main(flags)
    (stage,) = (tmp_path / "runs").glob("my photos_8/*/*/tf/stage_1")
    (step,) = checkpoint_steps(stage)
    lag_main.main([*flags, "--skip_bad_records"])
    assert checkpoint_steps(stage) == [step, 256]
    assert "Skipped 1 bad record" in capsys.readouterr().err


def test_a_bad_first_record_leaves_nothing(tmp_path):
    write_shard(tmp_path / "mnist-train.tfrecord", [record(TEST_IMAGES[0]), b"rubbish"])
    with pytest.raises(UsageError, match=r"mnist-train.tfrecord, record 2"):
        train(tmp_path, tmp_path / "runs")
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--scale=3"], "power of 2"),
        (["--scale=1"], "at least 2"),
        (["--scale=16"], "does not divide the 8 x 8 images"),
        (["--total_kimg=1"], "it takes 2 to reach scale 4"),
        (["--training_kimg=0", "--transition_kimg=0"], "schedule is empty"),
        (["--batch=4096"], "whole schedule has 3072 images"),
        (["--reset", "--memtest"], "one of them"),
        (["--dataset=mnist", "--data_dir=."], "--image_size is for a folder"),
        (["--data_dir=."], "--data_dir is for named records"),
    ],
)
def test_mistakes_leave_nothing(photos, tmp_path, flags, message):
    with pytest.raises(UsageError, match=message):
        lag_main.main([*photos, *SHORT, *flags])
    assert not (tmp_path / "runs").exists()


def test_a_path_that_is_no_run(tmp_path):
    with pytest.raises(UsageError, match="not a run directory"):
        lag_evaluate.main([f"--ckpt={tmp_path}"])


@pytest.mark.slow
def test_memtest_keeps_nothing(photos, tmp_path, capsys):
    lag_main.main([*photos, *TINY, "--scale=8", "--downscaler=bicubic", "--weight_avg=0", "--memtest"])
    log = capsys.readouterr().err
    assert all(text in log for text in ("LOD 2:3", "LOD 3:3", "step 6/6"))
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Seed")
def test_a_seed_repeats_a_run_that_is_reset(photos, capsys):
    results = []
    for more in ([], ["--reset"]):
        lag_main.main([*photos, *ONE_PHASE, "--random_seed=3", *more])
        output = capsys.readouterr()
        assert "Resume step 0" in output.err
        run = output.out.strip()
        results.append(stored(f"{run}/tf/stage_1/model.ckpt-4")["sres/stage_0/conv2d_scaled/kernel"])
    np.testing.assert_allclose(*results, atol=1e-5)
    lag_evaluate.main([f"--ckpt={run}"])
    assert eval_lines(run)[0]["name"] == "my photos_8"


@pytest.mark.slow
def test_sigterm_saves_and_the_same_command_resumes(photos, tmp_path, capsys):
    flags = [*photos, *TINY, "--scale=2", "--batch=4", "--training_kimg=2"]
    with processes.started("-m", "bin.lag_main", *flags) as trainer:
        processes.read_until(trainer, "step 1/")
        trainer.send_signal(signal.SIGTERM)
        log = trainer.communicate()[1]
    assert (trainer.returncode, "Traceback" in log) == (143, False)
    (stage,) = tmp_path.glob("runs/*/*/*/tf/stage_1")
    (step,) = checkpoint_steps(stage)
    lag_main.main(flags)
    assert f"Resume step {step} " in capsys.readouterr().err
    assert checkpoint_steps(stage) == [step, 512]


def test_bad_flags_are_answered_without_tensorflow():
    code = """
        import sys
        from bin import lag_candidates, lag_evaluate, lag_main
        for main, flags in [(lag_main, ["--scale=6"]), (lag_candidates, ["--ckpt=x"]), (lag_evaluate, [])]:
            try:
                main.main(flags)
            except ValueError:
                print("tensorflow" in sys.modules)
    """
    assert processes.run_code(code).split() == ["False"] * 3
