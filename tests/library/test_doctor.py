"""The command that checks an installation and its devices."""

import logging
import types

import pytest
import tensorflow.compat.v1 as tf
from packaging.version import Version

import estimators
from bin import doctor
from bin.programs.doctor import trial
from estimators.compat.replicas.replicas import Replicas
from estimators.distributed import accelerators


@pytest.fixture(autouse=True)
def no_accelerators(monkeypatch):
    monkeypatch.setattr(accelerators, "has_nvidia_driver", lambda: False)
    monkeypatch.setattr(accelerators, "has_tpu_chips", lambda: False)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])


def test_a_sound_installation_passes_and_leaves_no_files(tmp_path, capsys):
    doctor.main([f"--scratch_dir={tmp_path}"])
    report = capsys.readouterr().out
    assert tf.__version__ in report
    assert "CPU as 2 replicas     ok" in report
    assert not list(tmp_path.iterdir())


def test_it_finds_a_missing_cuda_wheel_and_an_all_reduce_that_loses_a_replica(monkeypatch, capsys):
    reduce = Replicas._reduce

    def only_the_first(self, operation, values):
        return reduce(self, operation, [self._spread(value).values[0] for value in values])

    monkeypatch.setattr(Replicas, "_reduce", only_the_first)
    monkeypatch.setattr(accelerators, "has_nvidia_driver", lambda: True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(estimators.Error, match="Found 2 problem"):
        doctor.main([])
    report = capsys.readouterr().out
    assert f'pip install "tensorflow[and-cuda]=={tf.__version__}"' in report
    assert "CPU as 2 replicas     WRONG NUMBERS" in report


def test_a_remote_tpu_needs_a_bucket():
    with pytest.raises(estimators.UsageError, match="--scratch_dir=gs://"):
        doctor.main(["--tpu_name=grpc://127.0.0.1:1"])


def test_a_local_tpu_without_its_kernels_is_a_mistake_that_names_the_wheel(monkeypatch, model_dir, capsys):
    resolver = types.SimpleNamespace(master=lambda: "", cluster_spec=lambda: None)
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", lambda name: resolver)
    monkeypatch.setattr(logging.getLogger("tensorflow"), "filters", [])
    with pytest.raises(SystemExit, match="2"):
        estimators.run_command(lambda: trial.train(model_dir, tpu=estimators.Device("local")))
    assert "--force-reinstall" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("installed", "wheel", "changes_tensorflow"),
    [("2.18.0", "2.18.0", False), ("2.22.0", "2.20.0", True), ("2.18.1", "2.20.0", True)],
)
def test_the_advice_names_a_tpu_wheel_that_exists(monkeypatch, installed, wheel, changes_tensorflow):
    monkeypatch.setattr(accelerators, "installed_version", lambda package: Version(installed))
    advice = accelerators.tpu_advice()
    assert advice.endswith(f'"tensorflow-tpu=={wheel}"')
    assert (f'"tensorflow=={wheel}"' in advice) == changes_tensorflow
