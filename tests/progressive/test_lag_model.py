"""LAG's graph. The golden file holds the original's numbers, and states its method and tolerances."""

import dataclasses
import json
import math
import pathlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from estimators import UsageError
from estimators.progressive import AttrDict, TrainSchedule, hardware, report
from model_fns import lag_training
from model_fns.lag import LAG
from model_fns.nets import lag as net
from model_fns.nets import resampling
from tests.golden import formula

GOLDEN = json.loads((pathlib.Path(formula.__file__).parent / "lag.json").read_text())
SHAPE = AttrDict(name="golden", height=32, width=32, colors=3)
PARAMS = {name: value for name, value in GOLDEN["config"].items() if name not in (*SHAPE, "lod_max")}
X, Y = formula.images("lag/x", (2, 32, 32, 3)), formula.images("lag/y", (2, 8, 8, 3))
EPS = formula.images("lag/eps", (2, 8, 8, 4))
AVERAGE = "/ExponentialMovingAverage"


def nchw(images):
    return images.transpose(0, 3, 1, 2)


def nhwc(images):
    return images.transpose(0, 2, 3, 1)


def weight(name, shape):
    value = formula.weight(name.removesuffix(AVERAGE), shape)
    return value * np.float32(math.sqrt(math.prod(shape[:-1]) / 1.5)) if "kernel" in name else value


def initialize(session):
    session.run(tf.global_variables_initializer())
    ours = [variable for variable in tf.global_variables() if variable.name.startswith(("sres", "disc"))]
    session.run([variable.assign(weight(variable.op.name, variable.shape.as_list())) for variable in ours])


def check_sample(actual, expected):
    assert list(actual.shape) == expected["shape"]
    found = [actual.mean(), actual.std(), *actual.flatten()[:: expected["stride"]]]
    np.testing.assert_allclose(found, [expected["mean"], expected["std"], *expected["values"]], 1e-4, 1e-4)


def build(model, lod_start, lod_stop, **options):
    tf.train.create_global_step()
    return model.model(SHAPE, lod_start, lod_stop, lod_max=2, **options)


@pytest.mark.parametrize("golden", GOLDEN["schedules"])
def test_schedules(golden):
    schedule = TrainSchedule(**golden["args"])
    assert [[p.nimg_start, p.nimg_stop, p.lod_start, p.lod_stop] for p in schedule.schedule] == golden[
        "phases"
    ]
    for name in ("lod_min", "lod_max", "total_nimg"):
        assert getattr(schedule, name) == golden[name]
    for nimg, index, lod in golden["probes"]:
        assert schedule.phase_index(nimg) == index
        assert schedule.schedule[index].lod(nimg) == pytest.approx(lod)


@pytest.mark.parametrize("name", GOLDEN["cases"])
def test_networks_and_losses(tmp_path, name):
    case = GOLDEN["cases"][name]
    model = LAG(tmp_path, **PARAMS, downscaler=case["downscaler"])
    layout = net.Layout([16, 8, 6], 2, case["lod_start"], case["lod_stop"], case["lod"] - case["lod_start"])
    side = 8 << case["lod_stop"]
    with tf.Session(graph=tf.Graph()) as session:
        ops = build(model, case["lod_start"], case["lod_stop"], is_training=False)
        x, y, eps = map(tf.constant, (X, Y, EPS))
        critic_image = tf.constant(formula.images("lag/critic_image", (2, side, side, 3)))
        outputs = {
            "generator": net.generator(y, 0 * eps, layout),
            "generator_with_noise": net.generator(y, eps, layout),
            "critic": net.critic(critic_image, abs(formula.images("lag/delta", (2, 8, 8, 3))), layout),
        }
        real = lag_training.target(x, layout, 2)
        fixed = {"noise": eps, "mix": tf.constant([0.25, 0.6]), "wass_target": 1.0, "lod_max": 2}
        losses = lag_training.losses(
            real, model.downscale(x), layout=layout, downscale=model.downscale, **fixed
        )
        initialize(session)
        feed = {ops.x: nchw(X), ops.y: nchw(Y), ops.noise: 0, ops.lod: case["lod"]}
        outputs, losses, real, enlarged, evaluated, lores = session.run(
            [outputs, losses, real, ops.sres_op, ops.eval_op, ops.downscale_op], feed
        )
    check_sample(nhwc(lores), GOLDEN["downscale"][case["downscaler"]])
    for key in outputs.keys() & case.keys():
        check_sample(outputs[key], case[key])
    repeats = 32 // side
    np.testing.assert_allclose(
        nhwc(enlarged), outputs["generator"].repeat(repeats, 1).repeat(repeats, 2), atol=1e-5
    )
    rmse = 127.5 * np.sqrt(np.mean(np.square(nhwc(evaluated)[:, ::repeats, ::repeats] - real)))
    assert {**losses._asdict(), "rmse": rmse} == pytest.approx(case["losses"], rel=2e-3, abs=1e-4)


@pytest.mark.parametrize("stage", [1, 2])
def test_variables_and_one_step(tmp_path, stage):
    case = GOLDEN["cases"]["steady_1" if stage == 1 else "fading_1_2"]
    with tf.Session(graph=tf.Graph()) as session:
        ops = build(LAG(tmp_path, **{**PARAMS, "weight_avg": 0.5, "lr": 0.01}), 1, stage)
        variables = {variable.op.name: variable for variable in tf.global_variables()}
        shapes = {"trainable": {}, "other": {}}
        for name, variable in variables.items():
            shapes["trainable" if variable.trainable else "other"][name] = variable.shape.as_list()
        assert shapes == GOLDEN["stages"][f"stage_{stage}"]

        averaged = [name.removesuffix(AVERAGE) for name in variables if name.endswith(AVERAGE)]
        session.run(tf.global_variables_initializer())
        fresh = session.run(variables)
        assert all(np.array_equal(fresh[name], fresh[name + AVERAGE]) for name in averaged)

        initialize(session)
        before = session.run(variables)
        feed = {ops.x: nchw(X), ops.lod: case["lod"]}
        _, reported = session.run([ops.train_op, dict(report.reported())], feed)
        after = session.run(variables)
        session.run([variables[name + AVERAGE].assign(0 * before[name]) for name in averaged])
        with_blank_averages = session.run(dict(report.reported())["rmse_ema"], feed)

    assert list(reported) == ["dreal", "dfake", "gp", "gfake", "gmse", "rmse_ema", "lod"]
    expected = [case["losses"][name] for name in ("dreal", "gmse", "rmse")]
    assert [reported[name] for name in ("dreal", "gmse", "rmse_ema")] == pytest.approx(expected, rel=2e-3)
    assert after["global_step"] == 1
    for name in shapes["trainable"]:
        # Adam's first step, with beta1 = 0, from the gradient that its first slot then holds.
        gradient = after[f"opt_{name.split('/')[1][-1]}/{name}/Adam"]
        step = 0.01 * gradient / (abs(gradient) + 1e-7)
        np.testing.assert_allclose(before[name] - after[name], step, atol=1e-5, err_msg=name)
        assert gradient.any(), name
    for name in averaged:
        np.testing.assert_allclose(after[name + AVERAGE], (before[name] + after[name]) / 2, atol=1e-6)
    if stage == 1:
        real = X.reshape(2, 16, 2, 16, 2, 3).mean(axis=(2, 4))
        assert with_blank_averages == pytest.approx(127.5 * np.sqrt(np.mean(real**2)), rel=1e-4)


@pytest.mark.slow
def test_replicas_share_the_batch_and_the_variables(tmp_path):
    def model(**params):
        model = LAG(tmp_path, **PARAMS, **params)
        model.options = dataclasses.replace(model.options, num_replicas=2)
        return model

    with tf.Graph().as_default(), pytest.raises(UsageError, match="is 3, which 2 shards cannot split evenly"):
        build(model(batch=3), 1, 1)
    with tf.Graph().as_default() as graph:
        ops = build(model(), 1, 1)
        with tf.Session(config=hardware.session_config()) as session:
            initialize(session)
            _, reported = session.run([ops.train_op, dict(report.reported())], {ops.x: nchw(X), ops.lod: 1})
        assert {variable.device for variable in tf.trainable_variables()} == {"/device:CPU:0"}
    assert {op.device for op in graph.get_operations() if op.type == "Conv2D"} >= {
        "/device:CPU:0",
        "/device:CPU:1",
    }
    losses = GOLDEN["cases"]["steady_1"]["losses"]
    assert [reported["gmse"], reported["rmse_ema"]] == pytest.approx(
        [losses["gmse"], losses["rmse"]], rel=2e-3
    )


@settings(max_examples=20)
@given(st.sampled_from([2, 4, 8]), st.integers(1, 4), st.integers(1, 4), st.integers(1, 3))
def test_resampling(factor, height, width, colors):
    small = formula.images("resampling", (2, height, width, colors))
    large = resampling.up(tf.constant(small), factor)
    np.testing.assert_array_equal(large, small.repeat(factor, 1).repeat(factor, 2))
    np.testing.assert_allclose(resampling.down(large, factor), small, atol=1e-5)
    np.testing.assert_allclose(
        resampling.bicubic_down(tf.ones_like(large), factor), np.ones_like(small), atol=1e-5
    )
    image = formula.images("boxes", (2, 2 * height, 2 * width, colors))
    folded = resampling.space_to_channels(tf.constant(image)).numpy()
    for c, dy, dx in np.ndindex(colors, 2, 2):
        np.testing.assert_array_equal(folded[..., 4 * c + 2 * dy + dx], image[:, dy::2, dx::2, c])
