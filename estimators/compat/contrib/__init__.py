"""The parts of `tf.contrib` that nothing current has. Users reach them through `table`."""
