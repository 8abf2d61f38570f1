"""The two commands, in this process, on tiny networks."""

import tensorflow.compat.v1 as tf

from bin import finetune_main, l2tl_main
from tests.l2tl.graphs import short_resnet

SMALL = ("--model_type=small", "--target_hw=8", "--train_batch_size=4")
RESNET = ("--resnet_depth=18", "--image_size=16", "--train_batch_size=4")


def joint(data_dir, model_dir, *arguments):
    _run(l2tl_main, data_dir, model_dir, "--source_dataset=source", *arguments)


def finetune(data_dir, model_dir, *arguments):
    _run(finetune_main, data_dir, model_dir, *arguments)


def _run(command, data_dir, model_dir, *arguments):
    with short_resnet():
        command.main(
            [f"--data_dir={data_dir}", "--target_dataset=target", f"--model_dir={model_dir}", *arguments]
        )


def stored(path):
    reader = tf.train.load_checkpoint(str(path))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
