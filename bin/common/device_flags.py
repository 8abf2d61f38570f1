"""Loading TensorFlow as the tuning flags ask. Importing this module loads none."""

import estimators
from estimators import tuning
from params.common import TuningParams


def load_tensorflow(settings: TuningParams) -> None:
    tuning.tune_own_program(settings.tune, xla=settings.xla)
    estimators.install()
