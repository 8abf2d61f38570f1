"""The three TPU programs from their flags on, with TPUEstimator's TPU path run on the CPU."""

import dataclasses
import os
import pathlib
import shutil
import signal
from collections.abc import Callable

import pytest

from bin import model_tpu_main
from estimators import Interrupted, NonFiniteLossError, UsageError
from estimators.hooks.progress import Progress
from input_pipelines.detection import checking
from input_pipelines.tfrecord import records
from tests.detection import tiny, tiny_rcnn
from tests.l2tl import commands
from tests.support import short_inception, tpu_on_cpu
from tests.support.images import record, write_shard
from tests.support.model_dirs import checkpoint_steps, eval_lines, scalars

PROGRAMS = ["inception", "l2tl", "detection"]


@dataclasses.dataclass
class Program:
    """Trains for 5 steps in loops of 2, with batches of 8, on a copy of its data."""

    run: Callable[..., None]
    training_shard: pathlib.Path
    summary: str
    diverging: tuple[str, ...]
    depend_on_batch_size: tuple[str, ...] = ()  # Of the metrics. A TPU's evaluation has a larger batch.


@pytest.fixture
def inception(inception_data, tmp_path, model_dir):
    data = shutil.copytree(inception_data, tmp_path / "data")
    flags = [f"--data_dir={data}", f"--model_dir={model_dir}", *short_inception.SMALL, "--eval_batch_size=8"]
    flags += ["--train_steps=5", "--iterations=2", "--precision=float32", "--transpose_enabled"]
    diverging = ("--optimizer=sgd", "--learning_rate=1e38", "--cold_learning_rate=1e38")
    return Program(
        lambda *more: short_inception.main(*flags, *more),
        next(data.glob("train-*")),
        "learning_rate",
        diverging,
    )


@pytest.fixture
def l2tl(l2tl_data, tmp_path, model_dir):
    data = shutil.copytree(l2tl_data, tmp_path / "data")
    flags = [*commands.SMALL, "--train_batch_size=8", "--eval_batch_size=8", "--eval_split=train"]
    flags += ["--train_steps=5", "--iterations_per_loop=2"]
    return Program(
        lambda *more: commands.joint(data, model_dir, *flags, *more),
        next(data.glob("source/train-*")),
        "rlcontroller/reward",
        ("--learning_rate=1e38",),
    )


@pytest.fixture
def detection(config_path, tmp_path, model_dir):
    data = shutil.copytree(config_path.parent, tmp_path / "data")
    flags = [f"--pipeline_config_path={data / config_path.name}", f"--model_dir={model_dir}"]
    flags += ["--mode=train_and_eval", "--num_train_steps=5", "--iterations_per_loop=2"]
    rate = "learning_rate { constant_learning_rate { learning_rate: 1e38 } }"
    diverging = (f"--config_override=train_config {{ optimizer {{ adam_optimizer {{ {rate} }} }} }}",)
    with tiny.short_trunk():
        yield Program(
            lambda *more: model_tpu_main.main([*flags, *more]),
            data / "train.record",
            "Loss/total_loss",
            diverging,
        )


@pytest.fixture
def mask_rcnn(detection, tmp_path):
    tiny_rcnn.write_project(tmp_path / "data")
    override = tiny_rcnn.STATIC + tiny_rcnn.MASK_MODEL + tiny_rcnn.MASK_READERS
    with tiny_rcnn.short_backbone():
        yield dataclasses.replace(
            detection,
            run=lambda *more: detection.run(f"--config_override={override}", *more),
            depend_on_batch_size=("Loss/BoxClassifierLoss/mask_loss", "Loss/total_loss", "loss"),
        )


@pytest.fixture
def program(request):
    return request.getfixturevalue(request.param)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "cores", "hosts", "number"),
    [
        ("inception", 4, 1, signal.SIGINT),
        ("inception", 8, 2, signal.SIGTERM),
        ("l2tl", 8, 2, signal.SIGINT),
        ("detection", 4, 2, signal.SIGTERM),
        ("mask_rcnn", 4, 1, signal.SIGINT),
    ],
    indirect=["program"],
)
def test_it_stops_resumes_and_scores_as_the_cpu_does(program, cores, hosts, number, monkeypatch, model_dir):
    def stop(progress, done, details="", always=False):
        if details.startswith("loss"):
            assert signal.getsignal(number) != signal.SIG_DFL  # The signal would kill this process.
            os.kill(os.getpid(), number)

    tpu = tpu_on_cpu.simulate(monkeypatch, cores, hosts)
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "show", stop)
        with pytest.raises(Interrupted):
            program.run(tpu)
    program.run(tpu)
    assert checkpoint_steps(model_dir) == [2, 5]
    assert sorted(scalars(model_dir, "events.*.v2")[program.summary]) == [1, 2, 3, 4, 5]

    program.run("--mode=eval", "--run_once")
    on_tpu, on_cpu = eval_lines(model_dir)
    assert on_tpu.pop("name", None) == on_cpu.pop("name", None)
    for key in program.depend_on_batch_size:
        del on_tpu[key], on_cpu[key]
    assert on_tpu == pytest.approx(on_cpu, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("program", PROGRAMS, indirect=True)
def test_divergence_is_explained_and_not_saved(program, monkeypatch, model_dir):
    with pytest.raises(NonFiniteLossError, match="Try a lower learning rate"):
        program.run(tpu_on_cpu.simulate(monkeypatch, 4), *program.diverging)
    assert checkpoint_steps(model_dir) == []


@pytest.mark.slow
@pytest.mark.parametrize("program", PROGRAMS, indirect=True)
def test_a_bad_record_that_the_infeed_meets_is_named(program, monkeypatch):
    monkeypatch.setattr(records, "check_start", lambda *args: None)
    monkeypatch.setattr(checking, "quick_check", lambda *args: None)
    write_shard(program.training_shard, [record(1, b"junk")] * 20)
    with pytest.raises(UsageError, match=rf"{program.training_shard.name}, record \d+"):
        program.run(tpu_on_cpu.simulate(monkeypatch, 4))


@pytest.mark.parametrize("program", PROGRAMS, indirect=True)
def test_a_number_of_cores_that_the_tpu_lacks_is_refused(program, monkeypatch, model_dir):
    with pytest.raises(UsageError, match=r"num_(shards|cores) is 8, but the TPU has 4 cores"):
        program.run(tpu_on_cpu.simulate(monkeypatch, 4), "--num_shards=8")
    assert not os.path.exists(model_dir)


def test_input_for_each_core_is_refused_before_a_pod_would_fail_to_evaluate(
    inception, monkeypatch, model_dir
):
    with pytest.raises(UsageError, match="2 hosts, where evaluation needs"):
        inception.run(tpu_on_cpu.simulate(monkeypatch, 8, 2), "--noper_host_input_for_training")
    assert not os.path.exists(model_dir)
