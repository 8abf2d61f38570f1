"""One `model_fn` for each program. The bare networks are in `nets`."""

import estimators

estimators.install()
