"""Running the trial on each device that is present, and saying what came of it."""

import concurrent.futures
import dataclasses
import logging
import os
import tempfile
import threading
import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from bin.programs.doctor import trial
from estimators import Device, Error, files
from estimators.console import log
from estimators.distributed import accelerators
from params.doctor import DoctorParams

# The relative error that rounding explains. Recent GPUs multiply in TF32, and TPUs in bfloat16.
_CPU_TOLERANCE, _GPU_TOLERANCE, _TPU_TOLERANCE = 1e-4, 1e-2, 5e-2
_CPU = "/device:CPU:0"


@dataclasses.dataclass(frozen=True)
class _Trial:
    title: str
    tolerance: float
    options: dict[str, Any]  # For `trial.train`.


def check_devices(device: Device, settings: DoctorParams) -> None:
    """Prints a line for each device, and raises Error if one is unusable or computes other numbers."""
    gpus = tf.config.get_visible_devices("GPU")
    problems = list(_missing_wheels(gpus, device))
    for problem in problems:
        print(problem, flush=True)
    level = log.level
    log.setLevel(logging.WARNING)  # The trials' progress would bury the report.
    try:
        expected = _run(_Trial("CPU", 0, {"on": _CPU}), settings)
        _say("CPU", f"ok: trained {trial.STEPS} steps")
        for each in _trials(gpus, device):
            if finding := _compare(each, expected, settings):
                problems.append(finding)
    finally:
        log.setLevel(level)
    if problems:
        raise Error(f"Found {len(problems)} problem(s). See above.")
    print("No problem was found.")


def _missing_wheels(gpus: list[Any], device: Device) -> Iterator[str]:
    if not gpus and accelerators.has_nvidia_driver():
        yield f"This machine has an NVIDIA driver, but TensorFlow sees no GPU. {accelerators.cuda_advice()}"
    is_tpu_vm = device.tpu_name == "local" or accelerators.has_tpu_chips()
    if is_tpu_vm and not accelerators.installed_version("tensorflow-tpu"):
        yield f"The TPU kernels are not installed. {accelerators.tpu_advice()}"
    elif is_tpu_vm and not device.use_tpu:
        print("This is a TPU VM. Pass --tpu_name=local to try its TPU.")


def _trials(gpus: list[Any], device: Device) -> Iterator[_Trial]:
    for index, gpu in enumerate(gpus):
        name = tf.config.experimental.get_device_details(gpu).get("device_name", "unnamed")
        yield _Trial(f"GPU {index} ({name})", _GPU_TOLERANCE, {"on": f"/device:GPU:{index}"})
    if len(gpus) > 1:
        yield _Trial(f"{len(gpus)} GPUs as replicas", _GPU_TOLERANCE, {"num_replicas": len(gpus)})
    if not gpus:
        yield _Trial("CPU as 2 replicas", _CPU_TOLERANCE, {"num_replicas": 2})
    if device.use_tpu:
        yield _Trial(device.describe(), _TPU_TOLERANCE, {"tpu": device})


def _compare(each: _Trial, expected: np.ndarray, settings: DoctorParams) -> str | None:
    """Prints the trial's line, and returns it if it is a problem."""
    try:
        error = np.linalg.norm(_run(each, settings) - expected) / np.linalg.norm(expected)
    except Exception as failure:  # Whatever a device raises is the finding, and the next one is still tried.
        reason = files.reason(failure) if isinstance(failure, tf.errors.OpError) else failure
        return _say(each.title, f"FAILED: {reason}")
    finding = f"its updates differ from the CPU's by {error:.1e}"
    if error <= each.tolerance:
        _say(each.title, f"ok: {finding}")
        return None
    return _say(each.title, f"WRONG NUMBERS: {finding}, and rounding explains up to {each.tolerance:.0e}")


def _run(each: _Trial, settings: DoctorParams) -> np.ndarray:
    """Trains in a thread, since nothing can interrupt a step that hangs."""
    model_dir = files.gfile.join(settings.scratch_dir or tempfile.gettempdir(), f"doctor-{uuid.uuid4().hex}")
    result: concurrent.futures.Future[np.ndarray] = concurrent.futures.Future()

    def train() -> None:
        try:
            result.set_result(trial.train(model_dir, **each.options))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=train, daemon=True).start()
    try:
        return result.result(settings.timeout)
    except concurrent.futures.TimeoutError:
        _say(
            each.title,
            f"HANGS: no result after {settings.timeout:g} s. The remaining devices were not tried.",
        )
        files.remove(model_dir)
        os._exit(Error.exit_status)  # Python would wait for the session at exit.
    finally:
        tf.summary.FileWriterCache.clear()
        files.remove(model_dir)


def _say(title: str, finding: str) -> str:
    line = f"{title:<21} {finding}"
    print(line, flush=True)
    return line
