import dataclasses
import pathlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimators import UsageError
from params.fields import from_params
from params.inception import InceptionParams


def test_missing_keys_get_defaults_and_tpu_estimators_own_keys_pass():
    settings = from_params(
        InceptionParams, {"batch_size": 4, "context": object(), "use_tpu": False, "tpu": "t"}
    )
    assert settings == InceptionParams(use_tpu=False, tpu_name="t")


def test_the_defaults_are_the_originals():
    expected = {
        **{
            "num_shards": 8,
            "iterations": 100,
            "per_host_input_for_training": True,
            "transpose_enabled": False,
        },
        **{"precision": "float32", "mode": "train_and_eval", "use_data": "real", "train_steps": 80000},
        **{
            "train_steps_per_eval": 2000,
            "train_batch_size": 256,
            "eval_batch_size": 1024,
            "eval_total_size": 0,
        },
        **{
            "min_eval_interval": 180,
            "eval_timeout": None,
            "save_summary_steps": 100,
            "save_checkpoints_secs": 1000,
        },
        **{"num_classes": 1001, "width": 299, "height": 299, "moving_average": True, "use_logits": True},
        **{
            "clear_update_collections": True,
            "display_tensors": False,
            "optimizer": "RMS",
            "learning_rate": 0.15,
        },
        **{"preprocessing": "inception", "use_annotated_bbox": True, "use_fast_color_distort": True},
        **{
            "cb_distortion_range": 0.1,
            "cr_distortion_range": 0.1,
            "prefetch_enabled": True,
            "num_files_infeed": 8,
        },
        **{
            "prefetch_dataset_buffer_size": 8 * 1024 * 1024,
            "num_parallel_calls": 64,
            "dropout_keep_prob": 0.8,
        },
        **{
            "initial_shuffle_buffer_size": 1024,
            "followup_shuffle_buffer_size": 1000,
            "moving_average_decay": 0.995,
        },
    }
    assert dataclasses.asdict(InceptionParams()).items() >= expected.items()


@pytest.mark.parametrize(
    ("name", "raw", "value"),
    [
        ("train_steps", "1e3", 1000),
        ("train_steps", np.int64(7), 7),
        ("learning_rate", " 1e-4", 1e-4),
        ("moving_average", "No", False),
        ("optimizer", "rms", "RMS"),
        ("model_dir", pathlib.Path("a b"), "a b"),
        ("model_dir", "~/run", str(pathlib.Path.home() / "run")),
        ("model_transpose_dims", [3, 0, 1, 2], (3, 0, 1, 2)),
    ],
)
def test_values_are_converted(name, raw, value):
    assert getattr(from_params(InceptionParams, {name: raw}), name) == value


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"learning_rat": 1}, "no setting 'learning_rat'. Did you mean learning_rate?"),
        ({"train_steps": 1.5}, "train_steps is 1.5; it must be a whole number"),
        ({"train_steps": True}, "must be a whole number"),
        ({"learning_rate": "nan"}, "must be a finite number"),
        ({"width": 74}, "width is 74; it must be at least 75"),
        ({"dropout_keep_prob": 0}, "must be above 0"),
        ({"optimizer": "lamb"}, "must be one of RMS, momentum, sgd, adam"),
        ({"tpu": "a", "tpu_name": "b"}, "given twice"),
        ({"preprocessing": "vgg", "width": 331}, "vgg preprocessing crops"),
        ({"model_transpose_dims": [0, 0, 1, 2]}, "must be an ordering"),
    ],
)
def test_mistakes_are_named(params, message):
    with pytest.raises(UsageError) as caught:
        from_params(InceptionParams, params)
    assert message in str(caught.value)


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=4
)


@given(st.sampled_from([field.name for field in dataclasses.fields(InceptionParams)]), ANYTHING)
def test_any_value_is_refused_by_name_or_converted_for_good(name, raw):
    try:
        settings = from_params(InceptionParams, {name: raw})
    except UsageError as error:
        assert name in str(error)  # noqa: PT017
    else:
        assert from_params(InceptionParams, dataclasses.asdict(settings)) == settings


@pytest.mark.parametrize(("batch", "layout"), [(512, "HWCN"), (504, "HWNC")])
def test_the_transposed_layout_follows_the_batch_of_a_shard(batch, layout):
    settings = InceptionParams(transpose_enabled=True, train_batch_size=batch)
    sent = "".join("NHWC"[axis] for axis in settings.pipeline_order)
    assert sent == layout
    assert "".join(sent[axis] for axis in settings.model_order) == "NHWC"
    assert settings.batch_axis == (layout.index("N"), 0)
