"""What each name under `tensorflow.contrib` and `.examples`, and each removed module, stands for.

Only text is here, so nothing loads until it is used. Keys are relative to `tensorflow`.
"""

import dataclasses
from collections.abc import Mapping

WRITTEN_HERE = "estimators.compat.contrib"

NOT_SUPPLIED = "is not supplied by tf1-estimators"

_V1 = "tensorflow.compat.v1"
_PYTHON = "tensorflow.python"
_ESTIMATOR = "tensorflow_estimator.python.estimator"
KERAS_SOURCE = "tf_keras.src."  # Stands for `keras.src` on TensorFlow 2.15.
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
    "contrib.compiler.jit": (Source(f"{_V1}.xla.experimental", "experimental_jit_scope=jit_scope"),),
    "contrib.compiler.xla": (Source(f"{_V1}.xla.experimental", "compile"),),
    "contrib.crf": (
        _ours(
            "crf",
            "crf_binary_score crf_decode crf_log_likelihood crf_log_norm crf_sequence_score crf_unary_score "
            "viterbi_decode",
        ),
    ),
    "contrib.cudnn_rnn": (
        _ours(
            "cudnn_rnn",
            "CudnnCompatibleGRUCell CudnnCompatibleLSTMCell CudnnGRU CudnnLSTM CudnnRNNRelu CudnnRNNTanh",
        ),
    ),
    "contrib.data": (
        *_all_of(f"{_V1}.data.experimental"),
        _ours(
            "data",
            "batch_and_drop_remainder padded_batch_and_drop_remainder sliding_window_batch sloppy_interleave",
        ),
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
    "contrib.distributions": (
        *_all_of(f"{_V1}.distributions"),
        Source(
            f"{_PYTHON}.ops.distributions.util",
            "fill_triangular fill_triangular_inverse matrix_diag_transform reduce_weighted_logsumexp "
            "softplus_inverse tridiag",
        ),
        _ours("distributions", "Independent MultivariateNormalDiag percentile"),
    ),
    "contrib.estimator": (
        *_all_of(f"{_V1}.estimator.experimental"),
        Source(f"{_V1}.estimator", "add_metrics"),
        Source(f"{_ESTIMATOR}.early_stopping", "read_eval_metrics"),
        Source(f"{_ESTIMATOR}.canned.saved_model_estimator", "SavedModelEstimator"),
        _ours("optimizer_wrappers", "clip_gradients_by_norm"),
        _ours("estimator", "binary_classification_head forward_features multi_class_head regression_head"),
        _ours("towers", "TowerOptimizer replicate_model_fn"),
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
        Source(f"{_PYTHON}.ops.data_flow_ops", "RecordInput"),
        _ours("shape_checks", "with_same_shape with_shape"),
    ),
    "contrib.image": (
        _ours(
            "image",
            "angles_to_projective_transforms compose_transforms flat_transforms_to_matrices "
            "matrices_to_flat_transforms rotate transform translate translations_to_projective_transforms",
        ),
        _ours("warping", "dense_image_warp interpolate_spline sparse_image_warp"),
        _ours("matching", "bipartite_match"),
    ),
    "contrib.keras": _all_of(f"{_V1}.keras"),
    "contrib.keras.metrics": (
        *_all_of(f"{_V1}.keras.metrics"),
        Source(f"{_V1}.keras.metrics", "cosine_similarity=cosine_proximity"),
    ),
    "contrib.keras.optimizers": (
        Source(f"{_V1}.keras.optimizers", "deserialize get serialize"),
        # Not the classes of `tf.keras`, whose default rates differ: Adadelta's is 1,000 times smaller.
        Source(
            f"{KERAS_SOURCE}optimizers.optimizer_v1",
            "Adadelta Adagrad Adam Adamax Nadam Optimizer RMSprop SGD",
        ),
    ),
    "contrib.layers": (
        *_all_of("tf_slim.layers"),
        Source(f"{_V1}.nn", "safe_embedding_lookup_sparse"),
        _ours("embeddings", "embed_sequence embedding_lookup_unique"),
    ),
    "contrib.learn": (
        _ours("learn", "ModeKeys RunConfig"),
        _ours("experiment", "Experiment ExportStrategy make_export_strategy"),
    ),
    "contrib.learn.datasets": (_ours("mnist", "load_dataset"),),
    "contrib.learn.datasets.base": (
        _ours("datasets", "Dataset Datasets load_csv_with_header load_csv_without_header maybe_download"),
    ),
    "contrib.learn.datasets.mnist": (
        _ours("mnist", "DataSet dense_to_one_hot extract_images extract_labels load_mnist read_data_sets"),
    ),
    "contrib.learn.learn_runner": (_ours("experiment", "run"),),
    "contrib.learn.preprocessing": (
        _ours("vocabulary", "CategoricalVocabulary VocabularyProcessor tokenizer"),
    ),
    "contrib.legacy_seq2seq": (
        _ours(
            "legacy_seq2seq",
            "attention_decoder basic_rnn_seq2seq embedding_attention_decoder embedding_attention_seq2seq "
            "embedding_rnn_decoder embedding_rnn_seq2seq embedding_tied_rnn_seq2seq model_with_buckets "
            "one2many_rnn_seq2seq rnn_decoder sequence_loss sequence_loss_by_example tied_rnn_seq2seq",
        ),
    ),
    "contrib.lookup": (
        Source(
            f"{_PYTHON}.ops.lookup_ops",
            "FastHashSpec HasherSpec IdTableWithHashBuckets KeyValueTensorInitializer "
            "LookupInterface MutableHashTable StrongHashSpec TextFileIdTableInitializer TextFileIndex "
            "TextFileInitializer TextFileStringTableInitializer index_table_from_file "
            "index_to_string_table_from_file MutableDenseHashTable=DenseHashTable "
            "string_to_index_table_from_file=index_table_from_file",
        ),
        _ours(
            "lookup",
            "HashTable index_to_string string_to_index "
            "index_table_from_tensor index_to_string_table_from_tensor string_to_index_table_from_tensor",
        ),
    ),
    "contrib.losses": _all_of("tf_slim.losses"),
    "contrib.memory_stats": (_ours("profiling", "BytesInUse MaxBytesInUse"),),
    "contrib.metrics": (
        *_all_of("tf_slim.metrics"),
        Source(_V1, "confusion_matrix"),
        Source(f"{_V1}.sets", "set_difference set_intersection set_size set_union"),
    ),
    "contrib.opt": (
        _ours("adam_variants", "AdaMaxOptimizer LazyAdamOptimizer NadamOptimizer"),
        _ours(
            "optimizers",
            "AdamWOptimizer DecoupledWeightDecayExtension LARSOptimizer MomentumWOptimizer "
            "extend_with_decoupled_weight_decay",
        ),
        _ours("optimizer_wrappers", "MovingAverageOptimizer"),
        _ours("scipy_optimizer", "ExternalOptimizerInterface ScipyOptimizerInterface"),
    ),
    "contrib.predictor": (_ours("predictor", "from_estimator from_saved_model"),),
    "contrib.quantize": (
        _ours(
            "quantize",
            "create_eval_graph create_training_graph experimental_create_eval_graph "
            "experimental_create_training_graph",
        ),
    ),
    "contrib.rnn": (
        *_all_of(f"{_V1}.nn.rnn_cell"),
        Source(f"{_V1}.nn", "static_bidirectional_rnn static_rnn static_state_saving_rnn"),
        Source(
            f"{_PYTHON}.ops.rnn",
            "best_effort_input_batch_size=_best_effort_input_batch_size "
            "transpose_batch_time=_transpose_batch_time",
        ),
        _ours("rnn.base", "LayerRNNCell"),
        _ours(
            "rnn.block",
            "FusedRNNCell FusedRNNCellAdaptor LSTMBlockCell LSTMBlockFusedCell LSTMBlockWrapper "
            "TimeReversedFusedRNN",
        ),
        _ours("rnn.frequency_cells", "BidirectionalGridLSTMCell GridLSTMCell TimeFreqLSTMCell"),
        _ours("rnn.gated_cells", "GRUBlockCell GRUBlockCellV2 IntersectionRNNCell SRUCell UGRNNCell"),
        _ours("rnn.independent_cells", "IndRNNCell IndyGRUCell IndyLSTMCell"),
        _ours(
            "rnn.lstm_cells",
            "Conv1DLSTMCell Conv2DLSTMCell Conv3DLSTMCell ConvLSTMCell CoupledInputForgetGateLSTMCell "
            "GLSTMCell LayerNormBasicLSTMCell NASCell PhasedLSTMCell",
        ),
        _ours("rnn.stacks", "stack_bidirectional_dynamic_rnn stack_bidirectional_rnn"),
        _ours(
            "rnn.wrappers",
            "AttentionCellWrapper CompiledWrapper EmbeddingWrapper HighwayWrapper InputProjectionWrapper "
            "OutputProjectionWrapper",
        ),
    ),
    "contrib.seq2seq": (
        _ours(
            "seq2seq.attention",
            "AttentionMechanism BahdanauAttention BahdanauMonotonicAttention LuongAttention "
            "LuongMonotonicAttention hardmax monotonic_attention safe_cumprod",
        ),
        _ours("seq2seq.attention_wrapper", "AttentionWrapper AttentionWrapperState"),
        _ours(
            "seq2seq.beam_search",
            "BeamSearchDecoder BeamSearchDecoderOutput BeamSearchDecoderState FinalBeamSearchDecoderOutput "
            "gather_tree tile_batch",
        ),
        _ours("seq2seq.decoder", "BasicDecoder BasicDecoderOutput Decoder dynamic_decode"),
        _ours(
            "seq2seq.helpers",
            "CustomHelper GreedyEmbeddingHelper Helper InferenceHelper SampleEmbeddingHelper "
            "ScheduledEmbeddingTrainingHelper ScheduledOutputTrainingHelper TrainingHelper",
        ),
        _ours("seq2seq.loss", "sequence_loss"),
    ),
    "contrib.signal": _all_of(f"{_V1}.signal"),
    "contrib.slim": _all_of("tf_slim"),
    "contrib.staging": (Source(f"{_PYTHON}.ops.data_flow_ops", "StagingArea"),),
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
    "contrib.tfprof.model_analyzer": (
        _ours(
            "profiling",
            "FLOAT_OPS_OPTIONS PRINT_ALL_TIMING_MEMORY TRAINABLE_VARS_PARAMS_STAT_OPTIONS "
            "advise print_model_analysis",
        ),
    ),
    "contrib.tfprof.tfprof_logger": (Source(f"{_V1}.profiler", "write_op_log"),),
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
        _ours("device_setter", "GreedyLoadBalancingStrategy byte_size_load_fn"),
        _ours("bucketing", "bucket bucket_by_sequence_length"),
    ),
    "contrib.util": (
        Source(_V1, "make_ndarray make_tensor_proto constant_value=get_static_value"),
        Source(f"{_PYTHON}.framework.meta_graph", "ops_used_by_graph_def stripped_op_list_for_graph"),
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
    "cudnn_rnn": "python.layers python.layers.cudnn_rnn python.ops.cudnn_rnn_ops",
    "data": "python.ops.batching python.ops.error_ops python.ops.grouping python.ops.interleave_ops "
    "python.ops.prefetching_ops python.ops.readers python.ops.shuffle_ops python.ops.counter "
    "python.ops.enumerate_ops python.ops.get_single_element python.ops.iterator_ops python.ops.parsing_ops "
    "python.ops.random_ops python.ops.resampling python.ops.scan_ops python.ops.sliding python.ops.unique "
    "python.ops.writers",
    "distribute": "python.collective_all_reduce_strategy python.mirrored_strategy "
    "python.parameter_server_strategy",
    "distributions": "python.ops.independent python.ops.mvn_diag python.ops.sample_stats",
    "framework": "python.ops python.ops.arg_scope python.ops.variables python.framework.checkpoint_utils "
    "python.framework.tensor_util",
    "image": "python.ops.dense_image_warp python.ops.image_ops python.ops.interpolate_spline "
    "python.ops.sparse_image_warp",
    "layers": "python.ops.bucketization_op",
    "learn": "python.learn python.learn.estimators.model_fn python.learn.estimators.run_config "
    "python.learn.experiment python.learn.export_strategy utils.saved_model_export_utils",
    "learn.preprocessing": "categorical_vocabulary text",
    "legacy_seq2seq": "python.ops.seq2seq",
    "lookup": "lookup_ops",
    "losses": "python.losses.loss_ops",
    "memory_stats": "python.ops.memory_stats_ops",
    "metrics": "python.metrics.classification python.ops.confusion_matrix_ops python.ops.histogram_ops "
    "python.ops.metric_ops",
    "opt": "python.training.adamax python.training.external_optimizer python.training.lars_optimizer "
    "python.training.lazy_adam_optimizer python.training.nadam_optimizer "
    "python.training.moving_average_optimizer python.training.weight_decay_optimizers",
    "predictor": "predictor_factories",
    "quantize": "python.quantize_graph",
    "rnn": "python.ops.core_rnn_cell python.ops.fused_rnn_cell python.ops.gru_ops python.ops.lstm_ops "
    "python.ops.rnn python.ops.rnn_cell",
    "seq2seq": "python.ops.attention_wrapper python.ops.basic_decoder python.ops.beam_search_decoder "
    "python.ops.beam_search_ops python.ops.decoder python.ops.helper python.ops.loss "
    "ops.gen_beam_search_ops",
    "summary": "summary",
    "training": "python.training.bucket_ops python.training.evaluation python.training.hparam "
    "python.training.device_setter python.training.training",
}

# What those files have besides: the internals that programs import, to subclass or to copy a class.
_INTERNALS: Mapping[str, tuple[Source, ...]] = {
    "cudnn_rnn": (
        _ours("cudnn_rnn", "CUDNN_INPUT_LINEAR_MODE CUDNN_RNN_BIDIRECTION CUDNN_RNN_UNIDIRECTION"),
    ),
    "legacy_seq2seq": (
        _ours("legacy_seq2seq", "_extract_argmax_and_embed=greedy_feedback"),
        _ours("sequence_math", "Linear"),
    ),
    "rnn": (_ours("sequence_math", "_Linear=Linear _linear=linear"),),
    "seq2seq": (
        Source(f"{_PYTHON}.ops.rnn", "_transpose_batch_time"),
        Source(f"{_PYTHON}.ops.rnn_cell_impl", "_zero_state_tensors"),
        _ours(
            "seq2seq.attention",
            "_BaseAttentionMechanism=BaseAttention _BaseMonotonicAttentionMechanism=BaseMonotonicAttention "
            "_luong_score=multiplicative_scores _maybe_mask_score=masked_scores "
            "_monotonic_probability_fn=monotonic_alignments _prepare_memory=masked_memory",
        ),
        _ours("seq2seq.attention_wrapper", "_compute_attention=attend"),
        _ours("seq2seq.beam_search", "gather_tree_from_array"),
        _ours("seq2seq.decoder", "_create_zero_outputs=zero_outputs"),
        _ours("seq2seq.helpers", "_unstack_ta=as_tensor_array categorical_sample"),
        _ours("sequence_math", "_bahdanau_score=additive_scores"),
    ),
}

_MODULES_AND_FILES: Mapping[str, tuple[Source, ...]] = {
    **PUBLIC,
    **{
        f"contrib.{module}.{file}": (*PUBLIC[f"contrib.{module}"], *_INTERNALS.get(module, ()))
        for module, files in _FILES.items()
        for file in files.split()
    },
}

ASSEMBLED: Mapping[str, tuple[Source, ...]] = {
    **_MODULES_AND_FILES,
    # The parts of `learn` were two folders further down, and its pickles name that path.
    **{
        key.replace("learn", "learn.python.learn", 1): sources
        for key, sources in _MODULES_AND_FILES.items()
        if key.startswith("contrib.learn.") and not key.startswith("contrib.learn.python")
    },
    "examples.tutorials.mnist.input_data": (_ours("mnist", "read_data_sets"),),
    "contrib.tpu.python.tpu.tpu": _all_of(f"{_PYTHON}.tpu.tpu", f"{_PYTHON}.tpu.tpu_replication"),
}

# Modules that live on elsewhere, with everything below them. The first match applies.
MOVED: Mapping[str, str] = {
    "contrib.framework.python.ops.audio_ops": f"{_PYTHON}.ops.gen_audio_ops",
    "contrib.keras.api.keras": "tensorflow.contrib.keras",
    "contrib.layers.python.layers": "tf_slim.layers",
    "contrib.quantize.python.graph_matcher": f"{WRITTEN_HERE}.quantize.graph_matcher",
    "contrib.slim.nets": "tf_slim.nets",
    "contrib.slim.python.slim": "tf_slim",
    "contrib.tensorboard.plugins.projector": "tensorboard.plugins.projector",
    "contrib.tpu.python.ops.tpu_ops": f"{_PYTHON}.tpu.ops.tpu_ops",
    "python.estimator": _ESTIMATOR,
    "python.training.gen_training_ops": f"{_PYTHON}.ops.gen_training_ops",
    "python.training.tracking.graph_view": f"{_PYTHON}.checkpoint.graph_view",
    "python.training.tracking.tracking": f"{_PYTHON}.trackable.autotrackable",
    "python.training.tracking.util": f"{_PYTHON}.checkpoint.checkpoint",
    "python.training.tracking": f"{_PYTHON}.trackable",
    "python.training.training_ops": f"{_PYTHON}.ops.gen_training_ops",
    "tools.graph_transforms": f"{WRITTEN_HERE}.graph_transforms",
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
