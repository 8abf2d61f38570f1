"""What a command does as a real process: signals, crashes, rivals, full disks and terminals."""

import fcntl
import itertools
import json
import logging
import os
import pathlib
import pty
import re
import resource
import signal
import struct
import subprocess
import sys
import termios
import threading
import time
import types

import pytest
import tensorflow.compat.v1 as tf

import estimators
from estimators import UsageError, files
from estimators.loops import lock
from estimators.loops.training_run import open_run
from tests.support import processes
from tests.support import tiny_program as tiny
from tests.support.model_dirs import checkpoint_steps

FOR_EVER = 10**6


def finish(model_dir, more_steps=2):
    """Resumes here, and checks that no step was lost or repeated."""
    last = checkpoint_steps(model_dir)[-1] + more_steps
    assert tiny.train(model_dir, last) == last
    assert tf.train.load_variable(model_dir, "w")[0] == pytest.approx(tiny.weight_after(last))


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_the_step_and_exits_non_zero(model_dir, stop):
    with processes.started(*tiny.command(model_dir=model_dir, steps=FOR_EVER, pause=0.05)) as trainer:
        processes.read_until(trainer, "step 1/")
        trainer.send_signal(stop)
        log = trainer.communicate()[1]
    assert trainer.returncode == 128 + stop
    (saved,) = checkpoint_steps(model_dir)
    assert f"resume from step {saved}" in log
    assert "Traceback" not in log
    finish(model_dir)


def test_a_second_trainer_is_refused_until_the_first_is_killed(model_dir, tmp_path, capsys):
    with processes.started(
        *tiny.command(model_dir=model_dir, steps=FOR_EVER, save_steps=3, pause=0.1)
    ) as first:
        processes.read_until(first, "Saved")
        with pytest.raises(UsageError, match=rf"in use by another trainer \(process {first.pid} "):
            tiny.train(model_dir, FOR_EVER)
        evaluation = estimators.Evaluation(tiny.eval_input)
        first.send_signal(signal.SIGSTOP)  # Keeps the checkpoint in place, and the lock alive.
        assert estimators.evaluate(tiny.make_estimator(model_dir), evaluation)["global_step"] >= 3

        copy = str(tmp_path / "copy")
        subprocess.run(["cp", "-r", model_dir, copy], check=True)
        finish(copy)

        first.kill()
        first.wait()
    pathlib.Path(model_dir, "model.ckpt-999_temp").mkdir()
    capsys.readouterr()
    finish(model_dir)
    log = capsys.readouterr().err
    assert "did not exit cleanly" in log
    assert "interrupted save left behind" in log
    assert not [name for name in os.listdir(model_dir) if name.startswith("trainer-") or "_temp" in name]


def test_a_cluster_member_is_no_rival(model_dir, monkeypatch):
    cluster = {"chief": ["127.0.0.1:1"], "worker": ["127.0.0.1:2"]}
    with open_run(tf.estimator.RunConfig(model_dir), 1, {}):
        monkeypatch.setenv(
            "TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": "worker", "index": 0}})
        )
        with open_run(tf.estimator.RunConfig(model_dir), 1, {}) as worker:
            assert worker.lock is None


@pytest.fixture
def quick_locks(monkeypatch, model_dir):
    monkeypatch.setattr(lock, "_RENEW_SECS", 0.05)
    os.makedirs(model_dir)


def lock_from_elsewhere(model_dir):
    held = lock.TrainerLock(model_dir)
    held._holder["host"] = "elsewhere"
    return held


def test_a_trainer_on_another_machine_counts_while_it_renews_its_lock(model_dir, quick_locks):
    with lock_from_elsewhere(model_dir), pytest.raises(UsageError, match="on elsewhere"):
        tiny.train(model_dir, 1)


def test_a_lock_that_is_misread_once_still_counts_and_keeps_its_size(model_dir, quick_locks, monkeypatch):
    read, sizes = files.read_bytes, []

    def first_with_a_stale_size(path):
        sizes.append(len(read(path)))
        return read(path)[: -2 if len(sizes) == 1 else None]

    monkeypatch.setattr(files, "read_bytes", first_with_a_stale_size)
    times = itertools.cycle([1.5, 1700000000.123456])
    monkeypatch.setattr(lock, "time", types.SimpleNamespace(**{**vars(time), "time": lambda: next(times)}))
    with lock_from_elsewhere(model_dir), pytest.raises(UsageError, match="in use by another trainer"):
        lock.TrainerLock(model_dir).__enter__()
    assert len(set(sizes)) == 1


def test_a_silent_trainer_is_displaced_and_may_not_save_again(model_dir, quick_locks, monkeypatch):
    monkeypatch.setattr(lock, "_ABANDONED_SECS", 0.2)
    silent = lock_from_elsewhere(model_dir)
    silent._write()
    assert tiny.train(model_dir, 1) == 1
    with pytest.raises(estimators.Error, match="taken over"):
        silent.confirm()


def test_a_run_that_left_no_checkpoint_does_not_start_over_silently(model_dir, capsys):
    with pytest.raises(estimators.NonFiniteLossError):
        tiny.train(model_dir, 2, bad_loss_at=1, bad_loss="nan")
    tiny.train(model_dir, 2)
    assert "left no checkpoint, so this one starts at step 0" in capsys.readouterr().err


def test_a_full_disk_gives_a_plain_error_and_keeps_the_last_checkpoint(model_dir):
    width = 300_000  # 1.2 MB a checkpoint.
    tiny.train(model_dir, 2, width=width)
    result = processes.python(
        *tiny.command(model_dir=model_dir, steps=4, width=width),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    assert result.returncode == 1
    assert re.search(r"error: Could not write \S+model.ckpt-4: .*free space", result.stderr)
    assert "Traceback" not in result.stderr
    assert checkpoint_steps(model_dir) == [2]
    assert tiny.train(model_dir, 4, width=width) == 4


def test_a_mistake_exits_2_with_one_line(model_dir):
    tiny.train(model_dir, 1, width=1)
    result = processes.python(*tiny.command(model_dir=model_dir, steps=2, width=2))
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: Checkpoint")


def test_off_a_terminal_the_log_is_plain_lines_and_nothing_else(model_dir):
    result = processes.python(*tiny.command(model_dir=model_dir, steps=3))
    assert result.returncode == 0
    lines = result.stderr.splitlines()
    if tf.__version__.startswith("2.18."):  # Its C++ code writes these two whatever the log level.
        lines = [line for line in lines if not re.search("absl::InitializeLog|MLIR V1 optimization", line)]
    assert [line.split()[0] for line in lines] == ["step", "step", "Saved"]


def test_on_a_terminal_there_is_a_bar(model_dir):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    command = [sys.executable, *tiny.command(model_dir=model_dir, steps=4, pause=0.15)]
    subprocess.run(command, env=processes.environment(), stderr=terminal, check=True)
    shown = os.read(screen, 1 << 16).decode()
    os.close(terminal)
    os.close(screen)
    assert re.search(r"\rstep 3/4 \|.+\| loss .* images/s .* left", shown)


def test_training_works_outside_the_main_thread(model_dir):
    thread = threading.Thread(target=tiny.train, args=(model_dir, 2))
    thread.start()
    thread.join()
    assert checkpoint_steps(model_dir) == [2]


def test_a_path_on_an_unknown_file_system_is_a_mistake(monkeypatch, capsys):
    monkeypatch.setattr(logging.getLogger("tensorflow"), "filters", [])
    with pytest.raises(SystemExit, match="2"):
        estimators.run_command(lambda: estimators.load_settings("nope://bucket/run"))
    assert "cannot open nope:// paths" in capsys.readouterr().err
