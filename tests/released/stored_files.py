"""Writes a tiny model directory of each program, with its records and exports, into one archive.

`test_stored_files.py` opens the archive of each release. To add one, run this with that release's code:

    PYTHONPATH=<its checkout> python tests/released/stored_files.py tests/released/stored-<version>.tar.xz
"""

import contextlib
import importlib
import os
import pathlib
import sys
import tarfile
import tempfile

import estimators

INCEPTION = "inception_main --data_dir=records --model_dir=inception"
L2TL = "l2tl_main --source_dataset=records --target_dataset=records --model_dir=l2tl"
KERAS = "estimator_gpus --config=keras.yaml --model_dir=keras"
DETECTION = "model_tpu_main --pipeline_config_path=boxes/tiny.config --model_dir=detection"
DRAWING = "draw_detections --export_dir=detection_export --images=photos/red/0.jpg --min_score_threshold=0"
LAG = (
    "lag_main --dataset=photos --train_dir=lag --image_size=8 --scale=2 --batch=256 --training_kimg=1 "
    "--blocks=1 --filters=4 --filters_min=2 --noise_dim=2 --weight_avg=0.5"
)


def run(command):
    """Runs a command in this process, with the tests' tiny networks."""
    from tests.detection import tiny
    from tests.keras_finetune.support import tiny_backbone
    from tests.support.short_inception import short_trunk

    name, *arguments = command.split()
    with short_trunk(), tiny_backbone(), tiny.short_trunk():
        importlib.import_module(f"bin.{name}").main(arguments)


def lag_run():
    (path,) = pathlib.Path("lag").glob("*/*/LAG_*")
    return path


def _train_compressibly(command):
    """Starts a run from weights whose units repeat. Training keeps them so, and they then pack well."""
    import numpy as np
    import tensorflow.compat.v1 as tf

    from tests.support.model_dirs import write_checkpoint

    run(f"{command} --model_dir=scratch/run --mode=train --train_steps=1")
    reader, values = tf.train.load_checkpoint("scratch/run"), {}
    for name, shape in reader.get_variable_to_shape_map().items():
        repeating = np.ix_(*(np.arange(size) % (2 if size > 8 else size) for size in shape))
        values[name] = np.asarray(reader.get_tensor(name)[repeating])
    start = write_checkpoint("scratch/start", values)
    run(f"{command} --warm_start_from={start} --train_steps=3 --random_seed=1")
    tf.gfile.DeleteRecursively("scratch")


def _write_everything():
    from tests.detection import tiny
    from tests.keras_finetune.support import write_config, write_photos
    from tests.support.images import write_class_folders

    here = pathlib.Path()
    write_class_folders(here / "photos", per_class=5)
    fractions = "--validation_fraction=0.2 --l2l_valid_fraction=0.3"
    run(f"make_records --input_dir=photos --output_dir=records {fractions}")
    small = "--width=75 --height=75 --train_batch_size=4 --dropout_keep_prob=1 --batch_norm_decay=0.5"
    _train_compressibly(f"{INCEPTION} {small} --optimizer=momentum --moving_average_decay=0.5")
    _train_compressibly(f"{L2TL} --model_type=small --image_size=8 --train_batch_size=4 --num_choices=4")
    write_config(here / "keras.yaml", write_photos(here / "keras_photos", train=2, valid=1))
    run(f"{KERAS} --export_dir=keras_export")
    (here / "boxes").mkdir()
    tiny.write_project(here / "boxes")
    run(f"{DETECTION} --mode=train_and_eval --num_train_steps=40 --random_seed=1")
    run("export_inference_graph --trained_checkpoint_prefix=detection --output_directory=detection_export")
    run(f"{DRAWING} --output_dir=drawn")
    run(LAG)
    run(f"lag_evaluate --ckpt={lag_run()}")


def _packed(entry):
    """Leaves out the owner, and the large files that no command reads."""
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return None if "tfevents" in entry.name or entry.name.endswith(".meta") else entry


def main(archive, folder=None):
    """With a `folder`, the files stay there too."""
    archive = os.path.abspath(archive)
    estimators.tune()
    estimators.install()
    with contextlib.nullcontext(folder) if folder else tempfile.TemporaryDirectory() as root:
        os.chdir(root)
        _write_everything()
        with tarfile.open(archive, "w:xz") as packed:
            packed.add(".", filter=_packed)


if __name__ == "__main__":
    main(*sys.argv[1:])
