"""Looks for shapes on which a tuned op is slower than TensorFlow's own kernel.

Usage: python -m benchmarks.shape_sweep [--shapes=N] [--seed=N] [--cpu_time] [--output=FILE]

It times seeded random convolutions, poolings, batch norms and matrix products, and each of their gradients.
It fails if one takes more than twice as long. ONEDNN_MAX_CPU_ISA=AVX2 selects older processors' kernels.
"""

import argparse
import json
import math
import pathlib
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import estimators

_MOST_MULTIPLICATIONS = 2e8
_MOST_VALUES = 2e6
_DEPTHS = (1, 2, 3, 4, 6, 8, 10, 16, 20, 24, 32, 50, 64, 100, 128, 256, 300, 512)

Case = dict[str, Any]


def _cases(seed: int) -> Iterator[Case]:
    pick = random.Random(seed).choice
    while True:
        kind = pick(
            ["conv"] * 8 + ["depthwise", "depthwise", "conv3d", "avg_pool", "batch_norm"] + ["matmul"] * 3
        )
        batch, depth, outputs = pick([1, 1, 2, 4, 8, 32, 64]), pick(_DEPTHS), pick(_DEPTHS)
        if kind == "matmul":
            rows, inner, columns = (pick([1, 2, 8, 20, 32, 64, 128, 200, 512, 1000, 4096]) for _ in range(3))
            stack = pick([[], [], [], [batch], [batch, 4]])
            images, kernel = [*stack, rows, inner], [*stack, inner, columns]
            work, stride = math.prod(images) * columns, 1
            values = work // min(rows, inner, columns)
        else:
            side, tap, stride = (
                pick([2, 4, 7, 14, 17, 28, 56, 112]),
                pick([1, 3, 3, 3, 4, 5, 7, 11]),
                pick([1, 1, 2, 3]),
            )
            long, wide = pick([40, 200, 1000]), pick([13, 40, 128, 300])
            squares = [([side, side], [tap, tap])] * 5
            lines = [
                ([side, side], [1, tap]),
                ([side, side], [tap, 1]),
                ([1, long], [1, tap]),
                ([long, 1], [tap, 1]),
            ]
            whole = [([side, wide], [tap, wide]), ([side, side], [side, side])]
            sides, taps = (
                ([min(side, 8), side, side], [min(tap, 5)] * 3)
                if kind == "conv3d"
                else pick(squares + lines + whole)
            )
            depth = pick([1, depth]) if taps[-1] > 11 else depth
            outputs = (
                outputs if kind.startswith("conv") else pick([1, 1, 1, 2, 8]) if kind == "depthwise" else 1
            )
            images, kernel = [batch, *sides, depth], [*taps, depth, outputs]
            places = batch * math.prod(math.ceil(each / stride) for each in sides)
            work = places * math.prod(kernel) * (1 if kind.startswith("conv") else 10)
            values = max(math.prod(images), places * outputs, math.prod(kernel))
        fits = kind == "matmul" or all(tap <= side for tap, side in zip(kernel, images[1:-1], strict=False))
        padding = pick(["SAME", "VALID"]) if fits else "SAME"
        if work <= _MOST_MULTIPLICATIONS and values <= _MOST_VALUES:
            yield {"kind": kind, "images": images, "kernel": kernel, "stride": stride, "padding": padding}


def _ops(tf: Any, case: Case) -> dict[str, Any]:
    """Returns the op and its gradients. Each reads only variables, so that it can be timed alone."""

    def variable(shape: list[int]) -> Any:
        return tf.Variable(tf.random.uniform(shape), use_resource=False)

    images, kernel, kind = variable(case["images"]), variable(case["kernel"]), case["kind"]
    window = [1, *[case["stride"]] * (images.shape.rank - 2), 1], case["padding"]
    if kind == "batch_norm":
        kernel = variable(case["images"][-1:])
        output = tf.nn.fused_batch_norm(images, kernel, kernel)[0]
    elif kind == "avg_pool":
        output = tf.nn.avg_pool(images, case["kernel"][:2], *window)
    elif kind == "matmul":
        output = tf.matmul(images, kernel)
    else:
        op = {"conv": tf.nn.conv2d, "conv3d": tf.nn.conv3d, "depthwise": tf.nn.depthwise_conv2d_native}[kind]
        output = op(images, kernel, *window)
    gradients = tf.gradients(output, [images, kernel], variable(output.shape.as_list()))
    roles = zip(("forward", "input_gradient", "kernel_gradient"), (output, *gradients), strict=True)
    return {role: tensor for role, tensor in roles if tensor is not None}


def _least_seconds(runs: list[Callable[[], Any]], clock: Callable[[], float], rounds: int) -> list[float]:
    """Returns the least time of each. They take turns, so that both meet the same noise."""
    least = [math.inf] * len(runs)
    for _ in range(rounds):
        for index, run in enumerate(runs):
            start = clock()
            run()
            least[index] = min(least[index], clock() - start)
    return least


def _timed(case: Case, uses_cpu_time: bool) -> Iterator[Case]:
    import tensorflow.compat.v1 as tf

    threads, clock = (1, time.process_time) if uses_cpu_time else (0, time.perf_counter)
    config = tf.ConfigProto(intra_op_parallelism_threads=threads, inter_op_parallelism_threads=threads)
    config.graph_options.rewrite_options.disable_meta_optimizer = (
        True  # It would drop an op that nobody reads.
    )
    with tf.Graph().as_default(), tf.Session(config=config) as plain, tf.Session(config=config) as tuned:
        ops, initializer = _ops(tf, case), tf.global_variables_initializer()
        for session in (plain, tuned):
            estimators.tune(session is tuned)
            session.run(initializer)
        for role, tensor in ops.items():
            runs = [session.make_callable(tensor.op) for session in (plain, tuned)]
            seconds = _least_seconds(runs, clock, rounds=3)
            for suspect, rounds in ((1.3, 15), (1.7, 100)):  # It may be noise.
                if seconds[1] > suspect * seconds[0] and rounds * seconds[1] < 0.5:
                    seconds = _least_seconds(runs, clock, rounds)
            yield {**case, "role": role, "plain_secs": seconds[0], "slowdown": seconds[1] / seconds[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu_time", action="store_true", help="time one thread, which suits a busy machine")
    parser.add_argument("--output", type=pathlib.Path, help="a JSON file for every timing")
    options = parser.parse_args()
    estimators.tune()
    estimators.install()
    cases = zip(range(options.shapes), _cases(options.seed), strict=False)
    timings = [timing for _, case in cases for timing in _timed(case, options.cpu_time)]
    timings.sort(key=lambda timing: -timing["slowdown"])
    if options.output:
        options.output.write_text(json.dumps(timings))
    for timing in timings[:10]:
        print(timing)
    speedup = statistics.geometric_mean(1 / timing["slowdown"] for timing in timings)
    worst = timings[0]["slowdown"]
    print(f"{len(timings)} ops are {speedup:.2f} times as fast, in the geometric mean.")
    print(f"The worst takes {worst:.2f} times as long.")
    sys.exit(1 if worst > 2 else 0)


if __name__ == "__main__":
    main()
