"""Flags, and what every command answers before it imports TensorFlow."""

import importlib

import pytest

import estimators
from bin.common import flags
from estimators import UsageError, tuning
from params.inception import InceptionParams
from tests.detection import tiny
from tests.released import surface
from tests.support import processes


def parse(*arguments):
    return flags.parse(InceptionParams, arguments, "", rest="images")


def test_absl_syntax_gives_only_what_was_passed():
    given = parse(
        "--width", "80", "-height=90", "--nomoving_average", "--use_tpu=false", "--tpu=t", "--logtostderr"
    )
    assert given == {"width": 80, "height": 90, "moving_average": False, "use_tpu": False, "tpu_name": "t"}


def test_a_shell_pattern_after_images_works():
    assert parse("--images", "a.jpg", "b.jpg")["images"] == ("a.jpg", "b.jpg")


def test_flags_win_over_a_param_file_and_a_flagfile_may_come_from_windows(tmp_path):
    (tmp_path / "run.yaml").write_text("learning_rate: 1e-4\nwidth: '80'\nheight: 80\n")
    (tmp_path / "run.flags").write_bytes(
        "--height=90\r\n# note\r\n\r\n--model_dir=a b\r\n".encode("utf-8-sig")
    )
    given = parse(f"--param_file={tmp_path}/run.yaml", "--flagfile", f"{tmp_path}/run.flags")
    assert given == {"learning_rate": 1e-4, "width": 80, "height": 90, "model_dir": "a b"}


def test_a_flagfile_that_names_itself_is_refused(tmp_path):
    (tmp_path / "loop").write_text(f"--flagfile={tmp_path}/loop")
    with pytest.raises(UsageError, match="name itself"):
        parse(f"--flagfile={tmp_path}/loop")


def test_flagfiles_that_multiply_each_other_are_refused(tmp_path):
    for level in range(8):
        (tmp_path / str(level)).write_text(f"--flagfile={tmp_path}/{level + 1}\n" * 1000)
    (tmp_path / "8").write_text("--width=80")
    with pytest.raises(UsageError, match="over the limit of 100 files"):
        parse(f"--flagfile={tmp_path}/0")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("model_main --train_dir=a", "Use --model_dir."),
        ("model_tpu_main --job-dir=a", "Use --model_dir."),
        ("model_main --num_clones=2", "Use --num_replicas."),
        ("inception_main --eval_steps=2", "There is no flag --eval_steps.(?! Did you mean --train)"),
        ("model_main --pipeline_config_path=a --hparams_overrides=lr=1", "only name is load_pretrained"),
        ("model_main --pipeline_config_path=a --hparams_overrides=load_pretrained=x", "true or false"),
    ],
)
def test_an_older_flag_gets_advice_that_does_no_harm(command, message):
    name, *arguments = command.split()
    with pytest.raises(UsageError, match=message):
        importlib.import_module(f"bin.{name}").main(arguments)


@pytest.mark.parametrize(
    "command",
    ["inception_main", "l2tl_main", "finetune_main", "estimator_gpus", "model_main", "model_tpu_main"],
)
def test_every_program_has_the_flags_for_kept_checkpoints(command):
    wanted = {"keep_checkpoint_max", "keep_best_checkpoint", "eval_all_checkpoints"}
    assert wanted <= surface.flags_of(command).keys()


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("inception_main --help", 0, "--train_steps=80000"),
        ("make_records --help", 0, "--input_dir"),
        ("demo --help", 0, "--output_dir"),
        ("make_records --input_dir=x", 2, "--output_dir must be given"),
        ("inception_main", 2, "needs --model_dir and --data_dir"),
        ("inception_main --train_step=1", 2, "Did you mean --train_steps?"),
        ("inception_main --optimizer=lamb", 2, "one of RMS"),
        ("inception_main --moving_average false", 2, "Unexpected argument 'false'"),
        (
            "inception_main --param_file=bad.yaml",
            2,
            "bad.yaml: There is no setting 'widht'. Did you mean width?",
        ),
        ("inception_main --model_dir=m --data_dir=d --use_tpu", 2, "no TPU is named"),
        ("inception_main --model_dir=m --data_dir=d --images=a.jpg", 2, "--images does nothing"),
        (
            "inception_main --model_dir=m --data_dir=d --tpu=local --train_batch_size=12 --num_shards=8",
            2,
            "multiple of num_shards",
        ),
    ],
)
def test_answered_without_tensorflow(tmp_path, command, status, message):
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    (tmp_path / "bad.yaml").write_text("widht: 80")
    result = processes.python("-B", "-m", *f"bin.{command}".split(), cwd=tmp_path)
    assert result.returncode == status, result.stderr
    assert message in (result.stderr if status else result.stdout)
    assert "Traceback" not in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.yaml", "tensorflow.py"]


@pytest.mark.parametrize(
    "line",
    [
        '--model_dir="a b"',
        "--model_dir=a  # best",
        "--model_dir=a \\",
        "--model_dir=a --width=80",
        "--width 80",
    ],
)
def test_shell_syntax_in_a_flagfile_is_named_and_not_taken_for_a_value(tmp_path, line):
    (tmp_path / "run.flags").write_text(f"--height=90\n{line}\n")
    with pytest.raises(UsageError, match=r"run.flags, line 2: a flag file is not a shell command"):
        parse(f"--flagfile={tmp_path}/run.flags")


def test_json_may_have_tabs_and_a_path_that_yaml_would_round_is_refused(tmp_path):
    path = tmp_path / "run.json"
    path.write_text('{\n\t"width": 80\n}')
    assert parse(f"--param_file={path}") == {"width": 80}
    path.write_text("model_dir: 1.10")
    with pytest.raises(UsageError, match="in quotes"):
        parse(f"--param_file={path}")


def test_a_decay_too_steep_for_the_warm_up_is_refused():
    with pytest.raises(UsageError, match="would decay 600 times"):
        InceptionParams(learning_rate_decay=0.1, learning_rate_decay_epochs=0.005)


@pytest.mark.parametrize(
    "command",
    [
        "demo",
        "draw_detections --export_dir=a --images=b --output_dir=c",
        "estimator_gpus --mode=export --model_dir=a --export_dir=b",
        "finetune_main --model_dir=a --mode=eval",
        "inception_main --model_dir=a --mode=predict --images=b",
        "l2tl_main --model_dir=a --data_dir=null",
        "lag_candidates --ckpt=a --samples=0 --save_to=b.png",
        "lag_evaluate --ckpt=a",
        "lag_main --dataset=a",
        "model_main --pipeline_config_path=tiny.config",
        "model_tpu_main --pipeline_config_path=tiny.config --mode=eval",
    ],
)
def test_every_command_that_runs_a_model_tunes_before_tensorflow_loads(command, tmp_path, monkeypatch):
    class Loading(Exception):
        pass

    def install():
        raise Loading(tuning.chosen.enabled, tuning.chosen.xla)

    monkeypatch.chdir(tiny.write_project(tmp_path).parent)
    monkeypatch.setattr(estimators, "install", install)
    monkeypatch.setenv("TF_XLA_FLAGS", "")
    name, *arguments = command.split()
    for extra, expected in ((["--notune", "--xla"], (False, True)), ([], (True, False))):
        with pytest.raises(Loading) as loading:
            importlib.import_module(f"bin.{name}").main([*arguments, *extra])
        assert loading.value.args == expected
