"""Trains Inception v4 from scratch on a bundled sample of Fashion-MNIST, on this machine.

    tf1-estimators demo

It makes records, trains, evaluates, exports, predicts from the export, and draws the predictions.
"""

import os
import shlex
from collections.abc import Sequence

import estimators
from bin import inception_main, make_records
from bin.common import device_flags, flags
from estimators.console import log
from params import dataset_info
from params.common import TuningParams
from params.demo import RECIPE, DemoParams
from params.fields import fields_of


def main(argv: Sequence[str] | None = None) -> None:
    given = flags.parse(DemoParams, argv, __doc__)
    settings = DemoParams(**given)
    records, model, export, picture = (
        os.path.join(settings.output_dir, name) for name in ("records", "model", "export", "predictions.png")
    )
    device_flags.load_tensorflow(settings)
    from bin.programs.inception import prediction_sheet
    from estimators import files
    from input_pipelines.images import idx_files

    if not files.gfile.exists(os.path.join(records, dataset_info.FILE_NAME)):
        sample = idx_files.FASHION_MNIST_SAMPLE
        make_records.main(_announced("make_records", input_dir=sample, output_dir=records))
    run = {"data_dir": records, "model_dir": model, "export_dir": export, "train_steps": settings.train_steps}
    tuning = {name: value for name, value in given.items() if name in fields_of(TuningParams)}
    inception_main.main(_announced("inception_main", use_tpu=False, **tuning, **run, **RECIPE))

    newest_export = max(filter(str.isdigit, files.names_in(export)), key=int)
    right, shown = prediction_sheet.draw(os.path.join(export, newest_export), records, picture)
    log.info("\nThe export got %d of %d held-out images right. See %s", right, shown, picture)
    log.info("For the curves: tensorboard --logdir %s", shlex.quote(model))


def _announced(command: str, **values: object) -> list[str]:
    """Shows the command that a user would type for this stage, and returns its arguments."""
    arguments = [f"--{name}={value}" for name, value in values.items()]
    log.info("\n$ tf1-estimators %s %s", command, shlex.join(arguments))
    return arguments


if __name__ == "__main__":
    estimators.run_command(main)
