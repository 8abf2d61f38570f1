"""`keras.constraints`. tf-keras's classes still compute the same."""

import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy.generic_utils import lookups

Constraint = tf.keras.constraints.Constraint
MaxNorm = max_norm = maxnorm = tf.keras.constraints.MaxNorm
MinMaxNorm = min_max_norm = tf.keras.constraints.MinMaxNorm
NonNeg = non_neg = nonneg = tf.keras.constraints.NonNeg
UnitNorm = unit_norm = unitnorm = tf.keras.constraints.UnitNorm
serialize, deserialize, get = lookups(globals(), "constraint", instantiate=True)

__all__ = [name for name in dir() if not name.startswith("_") and name not in ("tf", "lookups")]
