"""From files to tf.data: readers, preprocessing and record writing."""

import estimators

estimators.install()
