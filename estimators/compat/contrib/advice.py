"""What to use in place of a name that is not supplied."""

from collections.abc import Mapping

_USE_ESTIMATOR = "Use tf.contrib.tpu.TPUEstimator."

# Keys are relative to `tensorflow`. The longest matching prefix applies.
ADVICE: Mapping[str, str] = {
    "contrib": "docs/contrib.md lists what is supplied.",
    "contrib.cloud": "Export the data to TFRecords.",
    "contrib.cudnn_rnn": "Use the layers, such as CudnnLSTM, whose variables a plain Saver stores.",
    "contrib.data": "Use the method of tf.data.Dataset that does the same.",
    "contrib.distribute": "Use tf.distribute.",
    "contrib.distribute.TPUStrategy": _USE_ESTIMATOR,
    "contrib.distribute.initialize_tpu_system": _USE_ESTIMATOR,
    "contrib.eager": "Use TF2's own eager mode, outside the runner.",
    "contrib.estimator": "Use tf.estimator. For several devices, use RunConfig(train_distribute=...).",
    "contrib.image": "Use tf.image, or tf.contrib.image.transform.",
    "contrib.layers": "For feature columns use tf.feature_column; for embeddings, tf.nn.embedding_lookup.",
    "contrib.learn": "Use tf.estimator.",
    "contrib.learn.datasets": "Only MNIST and the CSV readers are supplied.",
    "contrib.learn.preprocessing": "Only VocabularyProcessor and its parts are supplied.",
    "contrib.opt": "Use an optimizer from tf.train.",
    "contrib.predictor": "Export the model, and use tf.contrib.predictor.from_saved_model.",
    "contrib.quantize": "Use tf.contrib.quantize.experimental_create_training_graph, which takes a scope.",
    "contrib.rnn": "All the public names of TensorFlow 1.15's module are supplied.",
    "contrib.seq2seq": "All the public names of TensorFlow 1.15's module are supplied.",
    "contrib.tpu": _USE_ESTIMATOR,
    "examples": "Only tensorflow.examples.tutorials.mnist.input_data is supplied.",
}
