"""Loading TensorFlow as the tuning flags ask. Importing this module loads none."""

import estimators
from params.common import TuningParams


def load_tensorflow(settings: TuningParams) -> None:
    estimators.tune(settings.tune, xla=settings.xla)
    estimators.install()
