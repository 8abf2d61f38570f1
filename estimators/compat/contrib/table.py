"""What each name under `tensorflow.contrib`, and each removed private module, stands for.

Only text is here, so nothing loads until it is used. Keys are relative to `tensorflow`.
"""

import dataclasses
from collections.abc import Mapping

WRITTEN_HERE = "estimators.compat.contrib"

NOT_SUPPLIED = "is not supplied by tf1-estimators"

_V1 = "tensorflow.compat.v1"
_PYTHON = "tensorflow.python"
_ESTIMATOR = "tensorflow_estimator.python.estimator"
EVERYTHING = "*"


@dataclasses.dataclass(frozen=True)
class Source:
    """Some members of one module, which is given by import path and then attributes."""

    path: str
    names: str  # With spaces between; `old=new` for one that was renamed; or EVERYTHING.

    @property
    def members(self) -> dict[str, str]:
        """Old name -> name in the source. Empty for EVERYTHING."""
        pairs = (name.split("=") for name in self.names.split() if name != EVERYTHING)
        return {pair[0]: pair[-1] for pair in pairs}


def _ours(module: str, names: str) -> Source:
    return Source(f"{WRITTEN_HERE}.{module}", names)


def _all_of(*paths: str) -> tuple[Source, ...]:
    return tuple(Source(path, EVERYTHING) for path in paths)


# Modules put together from several sources. A listed name wins over EVERYTHING.
PUBLIC: Mapping[str, tuple[Source, ...]] = {
    "contrib.cluster_resolver": (
        Source(
            f"{_V1}.distribute.cluster_resolver",
            "ClusterResolver GCEClusterResolver KubernetesClusterResolver SimpleClusterResolver "
            "SlurmClusterResolver TFConfigClusterResolver TPUClusterResolver "
            "UnionClusterResolver=UnionResolver",
        ),
    ),
    "contrib.crf": (
        _ours(
            "crf",
            "crf_binary_score crf_decode crf_log_likelihood crf_log_norm crf_sequence_score crf_unary_score "
            "viterbi_decode",
        ),
    ),
    "contrib.data": (
        *_all_of(f"{_V1}.data.experimental"),
        _ours("data", "batch_and_drop_remainder padded_batch_and_drop_remainder sloppy_interleave"),
    ),
    "contrib.distribute": (
        Source(
            f"{_V1}.distribute",
            "CrossDeviceOps OneDeviceStrategy ReplicaContext get_loss_reduction get_replica_context "
            "get_strategy has_strategy in_cross_replica_context DistributionStrategy=Strategy "
            "get_distribution_strategy=get_strategy has_distribution_strategy=has_strategy",
        ),
        Source(f"{_PYTHON}.distribute.cross_device_ops", "AllReduceCrossDeviceOps"),
        Source(f"{_PYTHON}.distribute.distribute_config", "DistributeConfig"),
        _ours("distribute", "CollectiveAllReduceStrategy MirroredStrategy ParameterServerStrategy"),
    ),
    "contrib.estimator": (
        *_all_of(f"{_V1}.estimator.experimental"),
        Source(f"{_V1}.estimator", "add_metrics"),
        Source(f"{_ESTIMATOR}.early_stopping", "read_eval_metrics"),
        Source(f"{_ESTIMATOR}.canned.saved_model_estimator", "SavedModelEstimator"),
        _ours("optimizer_wrappers", "clip_gradients_by_norm"),
    ),
    "contrib.framework": (
        # In this order, because `variables` has the file `arg_scope` under the function's name.
        *_all_of("tf_slim.ops.arg_scope", "tf_slim.ops.variables"),
        Source(
            _V1,
            "TensorSpec argsort assert_same_float_dtype assert_scalar convert_to_tensor_or_sparse_tensor "
            "is_tensor sort",
        ),
        Source(f"{_PYTHON}.framework.ops", "get_name_scope prepend_name_scope strip_name_scope"),
        Source(f"{_PYTHON}.framework.smart_cond", "smart_case smart_cond smart_constant_value"),
        Source(f"{_PYTHON}.util", "nest"),
        Source(f"{_PYTHON}.util.deprecation", "deprecated deprecated_arg_values deprecated_args"),
        _ours("framework", "init_from_checkpoint list_variables load_checkpoint load_variable"),
    ),
    "contrib.image": (
        _ours(
            "image",
            "angles_to_projective_transforms rotate transform translate "
            "translations_to_projective_transforms",
        ),
    ),
    "contrib.keras": _all_of(f"{_V1}.keras"),
    "contrib.layers": _all_of("tf_slim.layers"),
    "contrib.learn": (Source(f"{_V1}.estimator", "ModeKeys"), _ours("learn", "RunConfig")),
    "contrib.lookup": (
        Source(
            f"{_PYTHON}.ops.lookup_ops",
            "FastHashSpec HashTable HasherSpec IdTableWithHashBuckets KeyValueTensorInitializer "
            "LookupInterface MutableHashTable StrongHashSpec TextFileIdTableInitializer TextFileIndex "
            "TextFileInitializer TextFileStringTableInitializer index_table_from_file "
            "index_to_string_table_from_file MutableDenseHashTable=DenseHashTable "
            "string_to_index_table_from_file=index_table_from_file",
        ),
        _ours(
            "lookup",
            "index_table_from_tensor index_to_string_table_from_tensor string_to_index_table_from_tensor",
        ),
    ),
    "contrib.losses": _all_of("tf_slim.losses"),
    "contrib.metrics": (
        *_all_of("tf_slim.metrics"),
        Source(_V1, "confusion_matrix"),
        Source(f"{_V1}.sets", "set_difference set_intersection set_size set_union"),
    ),
    "contrib.opt": (
        _ours("optimizers", "AdamWOptimizer LARSOptimizer"),
        _ours("optimizer_wrappers", "MovingAverageOptimizer"),
    ),
    "contrib.predictor": (_ours("predictor", "from_saved_model"),),
    "contrib.rnn": (
        *_all_of(f"{_V1}.nn.rnn_cell"),
        Source(f"{_V1}.nn", "static_bidirectional_rnn static_rnn static_state_saving_rnn"),
        _ours("rnn", "FusedRNNCellAdaptor LSTMBlockCell LSTMBlockFusedCell TimeReversedFusedRNN"),
    ),
    "contrib.slim": _all_of("tf_slim"),
    "contrib.stateless": (
        Source(
            f"{_V1}.random",
            "stateless_multinomial stateless_truncated_normal stateless_random_normal=stateless_normal "
            "stateless_random_uniform=stateless_uniform",
        ),
    ),
    "contrib.summary": (
        Source(
            f"{_PYTHON}.ops.summary_ops_v2",
            "SummaryWriter always_record_summaries audio create_file_writer create_summary_file_writer "
            "eval_dir flush generic histogram image import_event initialize never_record_summaries "
            "record_summaries_every_n_global_steps scalar summary_writer_initializer_op "
            "all_summary_ops=all_v2_summary_ops graph=graph_v1 "
            # TF1 records nothing unless told to; TF2 records unless told not to.
            "should_record_summaries=_legacy_contrib_should_record_summaries",
        ),
    ),
    "contrib.tpu": (
        Source(
            f"{_V1}.estimator.tpu", "InputPipelineConfig RunConfig TPUConfig TPUEstimator TPUEstimatorSpec"
        ),
        Source(
            f"{_V1}.tpu",
            "CrossShardOptimizer batch_parallel bfloat16_scope core cross_replica_sum initialize_system "
            "outside_compilation replicate rewrite shard shutdown_system",
        ),
        Source(f"{_V1}.tpu.experimental", "DeviceAssignment Topology"),
        Source(f"{_ESTIMATOR}.tpu.tpu_estimator", "export_estimator_savedmodel"),
        Source(f"{_PYTHON}.tpu.device_assignment", "device_assignment"),
        Source(
            f"{_PYTHON}.tpu.ops.tpu_ops",
            "infeed_dequeue infeed_dequeue_tuple infeed_enqueue infeed_enqueue_tuple outfeed_dequeue "
            "outfeed_dequeue_tuple outfeed_enqueue outfeed_enqueue_tuple",
        ),
        Source(f"{_PYTHON}.tpu.tpu_feed", "InfeedQueue"),
        Source(f"{_PYTHON}.tpu.training_loop", "repeat while_loop"),
        _ours("async_checkpoint", "AsyncCheckpointSaverHook"),
    ),
    "contrib.training": (
        *_all_of("tf_slim.training.training", "tf_slim.training.evaluation"),
        Source(f"{_V1}.train", "checkpoints_iterator"),
        _ours("hparams", "HParams parse_values"),
    ),
}

_TPU_FILES_IN_TENSORFLOW = (
    "bfloat16 datasets device_assignment functional session_support tensor_tracer topology tpu_feed "
    "tpu_function tpu_optimizer tpu_sharding tpu_system_metadata training_loop"
)
_TPU_FILES_IN_ESTIMATOR = "error_handling tpu_config tpu_context tpu_estimator util"

# The files behind the public modules. Each offers the names of its public module, and perhaps more.
_FILES = {
    "cluster_resolver": "python.training.cluster_resolver python.training.tpu_cluster_resolver",
    "crf": "python.ops.crf",
    "data": "python.ops.batching python.ops.error_ops python.ops.grouping python.ops.interleave_ops "
    "python.ops.prefetching_ops python.ops.readers python.ops.shuffle_ops",
    "framework": "python.ops python.ops.arg_scope python.ops.variables python.framework.checkpoint_utils",
    "image": "python.ops.image_ops",
    "learn": "python.learn python.learn.estimators.run_config",
    "lookup": "lookup_ops",
    "losses": "python.losses.loss_ops",
    "metrics": "python.ops.metric_ops",
    "opt": "python.training.lars_optimizer python.training.moving_average_optimizer "
    "python.training.weight_decay_optimizers",
    "predictor": "predictor_factories",
    "rnn": "python.ops.fused_rnn_cell python.ops.lstm_ops",
    "summary": "summary",
    "training": "python.training.evaluation python.training.hparam python.training.training",
}

ASSEMBLED: Mapping[str, tuple[Source, ...]] = {
    **PUBLIC,
    **{
        f"contrib.{module}.{file}": PUBLIC[f"contrib.{module}"]
        for module, files in _FILES.items()
        for file in files.split()
    },
    "contrib.tpu.python.tpu.tpu": _all_of(f"{_PYTHON}.tpu.tpu", f"{_PYTHON}.tpu.tpu_replication"),
}

# Modules that live on elsewhere, with everything below them.
MOVED: Mapping[str, str] = {
    "contrib.layers.python.layers": "tf_slim.layers",
    "contrib.slim.nets": "tf_slim.nets",
    "contrib.slim.python.slim": "tf_slim",
    "contrib.tpu.python.ops.tpu_ops": f"{_PYTHON}.tpu.ops.tpu_ops",
    "python.estimator": _ESTIMATOR,
    **{
        f"contrib.tpu.python.tpu.{file}": f"{_PYTHON}.tpu.{file}" for file in _TPU_FILES_IN_TENSORFLOW.split()
    },
    **{
        f"{package}.{file}": target
        for package in ("contrib.tpu.python.tpu", "python.tpu")
        for file, target in (
            *((file, f"{_ESTIMATOR}.tpu.{file}") for file in _TPU_FILES_IN_ESTIMATOR.split()),
            ("async_checkpoint", f"{WRITTEN_HERE}.async_checkpoint"),
        )
    },
}

_USE_ESTIMATOR = "Use tf.contrib.tpu.TPUEstimator."

# What to use in place of a name that we lack. The longest matching prefix applies.
ADVICE: Mapping[str, str] = {
    "contrib": "Look for it under tf.compat.v1, or copy it from TensorFlow 1.15 into your project.",
    "contrib.cloud": "Export the data to TFRecords, or read it with tensorflow-io.",
    "contrib.cudnn_rnn": "Use tf.keras.layers.LSTM or GRU, which run cuDNN on a GPU.",
    "contrib.data": "Use the method of tf.data.Dataset that does the same.",
    "contrib.distribute": "Use tf.distribute.",
    "contrib.distribute.TPUStrategy": _USE_ESTIMATOR,
    "contrib.distribute.initialize_tpu_system": _USE_ESTIMATOR,
    "contrib.distributions": "Use tf.distributions, or tensorflow-probability.",
    "contrib.eager": "Use TF2's own eager mode, outside the runner.",
    "contrib.estimator": "Use tf.estimator. For several devices, use RunConfig(train_distribute=...).",
    "contrib.image": "Use tf.image, or tf.contrib.image.transform.",
    "contrib.layers": "For feature columns use tf.feature_column; for embeddings, tf.nn.embedding_lookup.",
    "contrib.learn": "Use tf.estimator; for data sets, tf.keras.datasets.",
    "contrib.opt": "Use an optimizer from tf.train or tf.keras.optimizers.",
    "contrib.predictor": "Export the model, and use tf.contrib.predictor.from_saved_model.",
    "contrib.quantize": "Use tensorflow-model-optimization, or the TFLite converter's quantization.",
    "contrib.rnn": "Use a cell from tf.nn.rnn_cell, with tf.nn.dynamic_rnn or bidirectional_dynamic_rnn.",
    "contrib.seq2seq": "Write the decoder with tf.nn.raw_rnn, or copy the module from TensorFlow 1.15.",
    "contrib.signal": "Use tf.signal.",
    "contrib.tensorrt": "Convert an exported SavedModel with TensorRT's own tools.",
    "contrib.tpu": _USE_ESTIMATOR,
}
