"""The package as users get it: from a wheel or a git URL, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import processes
from tests.support.images import write_class_folders
from tests.support.model_dirs import checkpoint_steps

pytestmark = pytest.mark.slow


def run(*command, cwd, **env):
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, env={**os.environ, **env}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pip_install(requirement, target, *options):
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--target",
        target,
        *options,
        requirement,
        cwd=target.parent,
    )
    return target


def python_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*.py")}


def test_a_wheel_trains_and_a_git_url_installs_the_same_files(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        processes.ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    )
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "-m", "test"]):
        run("git", *identity, *step, cwd=source)
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd=source)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    sample = [
        entry for entry in zipfile.ZipFile(wheel).infolist() if "fashion_mnist_sample" in entry.filename
    ]
    assert len(sample) == 6
    assert sum(entry.file_size for entry in sample) <= 2_000_000

    from_wheel = pip_install(wheel, tmp_path / "from_wheel", "--no-deps")
    from_git = pip_install(f"git+file://{source}", tmp_path / "from_git", "--no-deps")
    assert python_files(from_git) == python_files(from_wheel)

    def python(*arguments):
        return run(sys.executable, *arguments, cwd=tmp_path, PYTHONPATH=str(from_wheel))

    assert python("-c", "import bin.common; print(bin.common.__file__)").startswith(str(from_wheel))
    runner = "import importlib.metadata as m; m.entry_points(group='console_scripts')['tf1-run'].load()()"
    assert "usage: tf1-run" in python("-c", runner, "--help")
    python(
        "-m",
        "bin.make_records",
        f"--input_dir={write_class_folders(tmp_path / 'photos')}",
        "--output_dir=data",
    )
    small = ["--width=75", "--height=75", "--train_batch_size=2", "--optimizer=sgd", "--nomoving_average"]
    python(
        "-m",
        "bin.inception_main",
        "--data_dir=data",
        "--model_dir=model",
        "--mode=train",
        "--train_steps=1",
        *small,
    )
    assert checkpoint_steps(tmp_path / "model") == [1]
