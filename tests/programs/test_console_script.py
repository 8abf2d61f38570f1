"""`tf1-estimators <command>`."""

import re

import pytest

import tf1_estimators
from tests.support import processes


def script(*arguments, **options):
    return processes.python("-B", "-m", "tf1_estimators", *arguments, **options)


def test_alone_it_lists_the_commands_and_the_manual_has_each(capsys):
    tf1_estimators.main([])
    listed = dict(re.findall(r"^  (\w+) +(.*)$", capsys.readouterr().out, re.MULTILINE))
    assert listed["inception_main"].startswith("Trains, evaluates, exports and serves Inception v4")
    assert listed.keys() >= {"demo", "make_records", "model_main", "lag_main", "estimator_gpus"}
    manual = (processes.ROOT / "docs" / "commands.md").read_text()
    assert [name for name in listed if f"`{name}`" not in manual] == []


@pytest.fixture
def users_project(tmp_path):
    """It comes first on the path, as after `export PYTHONPATH=.`."""
    (tmp_path / "bin").mkdir()
    for name in ("params", "model_fns", "input_pipelines", "estimators", "bin/__init__"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s own file was imported')")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("inception_main --help", 0, "--train_steps=80000"),
        ("inception_main --train_step=1", 2, "Did you mean --train_steps?"),
        ("inception", 2, "There is no command 'inception'. Did you mean inception_main?"),
    ],
)
def test_it_answers_beside_the_users_own_modules(users_project, arguments, status, message):
    result = script(*arguments.split(), cwd=users_project)
    assert result.returncode == status, result.stderr
    assert message in (result.stderr if status else result.stdout)


@pytest.mark.slow
def test_it_trains_beside_the_users_own_modules(users_project):
    flags = [
        "--model_type=small",
        "--data_dir=null",
        "--target_batch_size=2",
        "--train_steps=1",
        "--mode=train",
    ]
    result = script("finetune_main", "--model_dir=run", *flags, cwd=users_project)
    assert result.returncode == 0, result.stderr
    assert (users_project / "run" / "model.ckpt-1.index").exists()
