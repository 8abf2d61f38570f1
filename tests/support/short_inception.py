"""Inception with most of its trunk cut out, for tests of the program and not of the network."""

import contextlib
import sys
from unittest import mock

import estimators
from bin import inception_main

SMALL = ("--width=75", "--height=75", "--train_batch_size=8", "--eval_batch_size=4")


@contextlib.contextmanager
def short_trunk():
    from model_fns.nets import inception_v4 as net

    # The auxiliary head hangs on Mixed_6h. At 75 pixels this one is 9 x 9, so the head is there.
    trunk = {
        "Conv2d_1a_3x3": net._TRUNK["Conv2d_1a_3x3"],
        "Mixed_5a": net.mixed([net.halving_conv(8)], [net.halving_pool]),
        "Mixed_6h": net.mixed([net.halving_conv(8)], [net.halving_pool]),
    }
    with mock.patch.dict(net._TRUNK, trunk, clear=True):
        yield


def main(*arguments):
    with short_trunk():
        inception_main.main([str(argument) for argument in arguments])


if __name__ == "__main__":
    estimators.run_command(lambda: main(*sys.argv[1:]))
