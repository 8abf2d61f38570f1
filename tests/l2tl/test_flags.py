"""Flags and `resnet_params`. Nothing here trains."""

import hypothesis
import hypothesis.strategies as st
import pytest

from bin import finetune_main, l2tl_main
from bin.programs.l2tl.program import L2tl
from estimators import UsageError
from params import resnet_params
from params.l2tl import FinetuneParams, JointParams, settings_of
from tests.support import processes


@pytest.fixture
def settings_from(monkeypatch, model_dir):
    """Returns the settings that a command would train with."""

    def run(command, *arguments):
        seen = []
        monkeypatch.setattr(L2tl, "run", lambda program: (program.prepare(), seen.append(program.settings)))
        command.main([f"--model_dir={model_dir}", "--data_dir=null", "--target_dataset=pets", *arguments])
        return vars(seen[0])

    return run


@pytest.mark.parametrize(
    ("cls", "name", "resnet", "small"),
    [
        (JointParams, "train_batch_size", 1024, 128),
        (JointParams, "num_choices", 10, 100),
        (JointParams, "rl_learning_rate", 0.1, 0.001),
        (JointParams, "dst_weight_decay", 0, 0.0005),
        (JointParams, "loss_type", 0, 4),
        (JointParams, "model_optimizer", "rms", "momentum"),
        (JointParams, "src_num_classes", 1001, 10),
        (FinetuneParams, "target_batch_size", 1024, 256),
        (FinetuneParams, "weight_decay", 4e-5, 0.0005),
        (FinetuneParams, "moving_average", True, False),
        (FinetuneParams, "random_seed", None, 1),
    ],
)
def test_the_model_type_picks_the_defaults(cls, name, resnet, small):
    assert [getattr(settings_of(cls, p), name) for p in ({}, {"model_type": "small"})] == [resnet, small]


def test_the_two_versions_names_are_aliases(settings_from):
    joint = settings_from(l2tl_main, "--source_train_batch_multiplier=3", "--target_val_batch_multiplier=7")
    assert (joint["train_batch_size_multiplier"], joint["target_batch_multiplier"]) == (3, 7)
    assert settings_from(finetune_main, "--train_batch_size=9")["target_batch_size"] == 9


def test_flags_win_over_overrides_and_those_over_the_file(settings_from, tmp_path):
    (tmp_path / "p.yaml").write_text("momentum: 0.1\nimage_size: 50\nresnet_depth: 18\n")
    overrides = [
        f"--param_overrides={item}" for item in ("image_size=60", "resnet_depth=34", "skip_host_call=yes")
    ]
    found = settings_from(l2tl_main, "--resnet_depth=101", *overrides, f"--param_file={tmp_path}/p.yaml")
    assert [found[name] for name in ("momentum", "image_size", "resnet_depth", "skip_host_call")] == [
        0.1,
        60,
        101,
        True,
    ]


@pytest.mark.parametrize("command", [l2tl_main, finetune_main])
def test_the_originals_whole_dictionary_is_a_param_file(settings_from, tmp_path, command, capsys):
    resnet_params.log_hparams_to_model_dir(resnet_params.from_file(None), str(tmp_path))
    found = settings_from(command, f"--param_file={tmp_path}/params.yaml", "--nouse_tpu")
    assert (found["train_steps"], found["transpose_input"]) == (112_590, True)
    assert "bfloat16 applies on a TPU only" in capsys.readouterr().err


def test_unread_flags_get_one_warning_and_a_short_schedule_another(settings_from, capsys):
    settings_from(l2tl_main, "--condv2", "--ctrl_steps=3", "--inference_batch_sizes=1", "--extra=x")
    unread, schedule = (line for line in capsys.readouterr().err.splitlines() if line.startswith("warning"))
    assert unread.endswith("original: ctrl_steps, inference_batch_sizes, condv2, extra.")
    assert "decay_steps is 40000 and train_steps 120000" in schedule


@pytest.mark.parametrize(
    ("loss_type", "idle"),
    [(0, "loss_weight_scale"), (4, "cosine_alpha"), (1, "cosine_alpha, loss_weight_scale")],
)
def test_settings_that_the_loss_type_leaves_idle_are_named(settings_from, capsys, loss_type, idle):
    settings_from(l2tl_main, f"--loss_type={loss_type}", "--loss_weight_scale=9", "--cosine_alpha=0.5")
    assert f"no effect with loss_type={loss_type}: {idle}." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--train_batch_size_multiplier=0", "at least 1"),
        ("--loss_type=7", "at most 6"),
        ("--model_optimizer=sgd", "one of rms, momentum"),
        ("--resnet_depth=51", "must be one of"),
        ("--dropblock_groups=3,5", "some of 1,2,3,4"),
        ("--ramp_prop=1", "no step for the cosine"),
        ("--learning_rate=0.1", "would do nothing with model_type=resnet"),
        ("--param_overrides=image_size", "key=value"),
        ("--param_overrides=imag_size=3", "Did you mean image_size"),
        ("--run_once", "does nothing in train_and_eval mode"),
        ("--data_dir=", "needs --source_dataset"),
    ],
)
def test_a_bad_flag_is_named(settings_from, argument, message):
    with pytest.raises(UsageError, match=message):
        settings_from(l2tl_main, argument)


@pytest.mark.parametrize("command", ["l2tl_main", "finetune_main"])
@pytest.mark.parametrize(("argument", "status"), [("--help", 0), ("--resnet_depth=7", 2)])
def test_help_and_mistakes_come_before_tensorflow(command, argument, status):
    result = processes.python("-X", "importtime", "-m", f"bin.{command}", argument)
    assert result.returncode == status
    assert "tensorflow" not in result.stderr
    assert "Traceback" not in result.stderr


def test_from_file_updates_a_copy_of_the_defaults(tmp_path):
    (tmp_path / "p.yaml").write_bytes(b"\xef\xbb\xbfweight_decay: 1e-3\r\nuse_tpu: no\r\nmine: [1]\r\n")
    params = resnet_params.from_file(str(tmp_path / "p.yaml"))
    assert [params[key] for key in ("weight_decay", "use_tpu", "mine", "image_size")] == [
        0.001,
        False,
        [1],
        224,
    ]
    resnet_params.override(None, "use_tpu=0")
    assert resnet_params.from_file(None)["use_tpu"] is True


@hypothesis.given(st.integers(-(10**9), 10**9), st.floats(-1e9, 1e9), st.booleans(), st.text())
def test_an_override_takes_the_type_that_it_replaces(number, real, truth, text):
    values = {"image_size": number, "momentum": real, "use_tpu": truth, "precision": text}
    params = resnet_params.from_file(None)
    assert (
        resnet_params.override(params, ["image_size=1", *(f"{k}={v}" for k, v in values.items())]) is params
    )
    assert [(type(params[key]), params[key]) for key in values] == [(type(v), v) for v in values.values()]


@pytest.mark.parametrize(
    ("params", "overrides", "error"),
    [
        (None, "nothing=1", KeyError),
        (None, "use_tpu=perhaps", ValueError),
        (None, "image_size=1.5", ValueError),
        (None, {"image_size": 1}, ValueError),
        (None, [3], ValueError),
        ("image_size=1", None, ValueError),
    ],
)
def test_a_bad_override_raises(params, overrides, error):
    with pytest.raises(error):
        resnet_params.override(params, overrides)


def test_logged_params_read_back(tmp_path):
    params = resnet_params.override(None, ["dropblock_groups=3", "precision=a=b", "weight_decay=1e-5"])
    resnet_params.log_hparams_to_model_dir(params, None)
    resnet_params.log_hparams_to_model_dir(params, str(tmp_path / "new" / "dir"))
    assert resnet_params.from_file(str(tmp_path / "new" / "dir" / "params.yaml")) == params
