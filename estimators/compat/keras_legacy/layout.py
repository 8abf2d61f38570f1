"""The modules of Keras 2.2.4, and where their members come from.

Each entry lists sources. `path` gives all that a module defines, and `path:a,b` only these members. A path
is below this package, unless it starts with `/`; or with `~`, for the Keras behind `tf.keras`.
`+a,b` are names that the original module imported, and that programs get by `from ... import *`.
"""

_BASE = "engine.base_layer:Layer,InputSpec"
_INPUT = "engine.base_layer:Input,InputLayer"
_LAYER = f"{_BASE} +K,np,warnings,activations,initializers,regularizers,constraints,interfaces,conv_utils"
_OBJECTS = "generic_utils:serialize_keras_object,deserialize_keras_object +K,six"
_LOADING = "engine.saving:save_model,load_model,model_from_config,model_from_json,model_from_yaml"
_SOURCES = "engine.graph:get_source_inputs"
_MODELS = "engine.training:Model engine.sequential:Sequential"
_NETWORK = f"{_BASE} {_INPUT} {_SOURCES} engine.base_layer:Node engine.network:Network"
_CONVERTING = "api.model_utils:convert_all_kernels_in_model,convert_dense_weights_data_format"

_BACKEND = (
    "backend generic_utils:has_arg,transpose_shape /collections:defaultdict +np,os,tf,config_pb2,"
    "control_flow_ops,ctc,device_lib,functional_ops,moving_averages,tensor_array_ops,tf_ops"
)
_SCOPES = "generic_utils:CustomObjectScope,custom_object_scope,get_custom_objects"
_QUEUES = "api.data_utils:GeneratorEnqueuer,OrderedEnqueuer,Progbar,Sequence,get_file"

_LAYERS = {
    "advanced_activations": "layers.advanced_activations",
    "convolutional": "layers.convolutional layers.resizing layers.pooling",
    "convolutional_recurrent": "layers.recurrent:ConvRNN2D,ConvLSTM2D,RNN,Recurrent "
    "layers.cells:ConvLSTM2DCell",
    "core": "layers.core layers.function layers.noise saved_functions:func_dump,func_load "
    "generic_utils:has_arg",
    "cudnn_recurrent": "layers.recurrent:CuDNNGRU,CuDNNLSTM,RNN",
    "embeddings": "layers.core:Embedding",
    "local": "layers.convolutional:LocallyConnected1D,LocallyConnected2D",
    "merge": "layers.merge",
    "noise": "layers.noise",
    "normalization": "layers.normalization",
    "pooling": "layers.pooling",
    "recurrent": "layers.recurrent layers.cells generic_utils:has_arg,to_list",
    "wrappers": "layers.wrappers generic_utils:has_arg",
}
# The module in Keras-Applications, and its networks.
APPLICATIONS = {
    "densenet": "DenseNet121,DenseNet169,DenseNet201",
    "inception_resnet_v2": "InceptionResNetV2",
    "inception_v3": "InceptionV3",
    "mobilenet": "MobileNet",
    "mobilenet_v2": "MobileNetV2",
    "nasnet": "NASNetMobile,NASNetLarge",
    "resnet": "ResNet101,ResNet152",
    "resnet50": "ResNet50",
    "resnet_v2": "ResNet50V2,ResNet101V2,ResNet152V2",
    "vgg16": "VGG16",
    "vgg19": "VGG19",
    "xception": "Xception",
}
_PREPARING = "preprocess_input,decode_predictions"
_DATASETS = ("boston_housing", "cifar", "cifar10", "cifar100", "fashion_mnist", "imdb", "mnist", "reuters")

MODULES = {
    "": f"engine.base_layer:Input {_MODELS}",
    "activations": f"api.activations {_BASE} {_OBJECTS}",
    "applications": " ".join(f"/keras_applications.{path}:{names}" for path, names in APPLICATIONS.items()),
    **{
        f"applications.{path}": f"/keras_applications.{path}:{names},{_PREPARING}"
        for path, names in APPLICATIONS.items()
    },
    "applications.imagenet_utils": f"/keras_applications.imagenet_utils:{_PREPARING}",
    "applications.mobilenetv2": f"/keras_applications.mobilenet_v2:MobileNetV2,{_PREPARING}",
    "backend": f"{_BACKEND} +json,sys",
    "backend.common": "backend +np",
    "backend.tensorflow_backend": _BACKEND,
    "callbacks": "api.callbacks api.tensorboard_callback /collections:OrderedDict,deque "
    "/collections.abc:Iterable api.data_utils:Progbar "
    "+K,np,os,csv,io,json,six,time,warnings",
    "constraints": f"api.constraints {_OBJECTS}",
    "datasets": "",
    **{f"datasets.{name}": f"~datasets.{name} api.data_utils:get_file" for name in _DATASETS},
    "engine": f"{_BASE} {_INPUT} {_SOURCES} engine.training:Model",
    "engine.base_layer": f"{_BASE} engine.base_layer:Node generic_utils:to_list +K,initializers",
    "engine.input_layer": f"{_INPUT} engine.base_layer:Layer,Node +K",
    "engine.network": f"{_NETWORK} +K,saving",
    "engine.saving": f"{_LOADING} engine.weight_files engine.weight_formats +K,h5py,optimizers",
    "engine.sequential": f"{_MODELS} {_INPUT} engine.base_layer:Layer +K",
    "engine.topology": _NETWORK,
    "engine.training": "generic_utils:slice_arrays,to_list engine.training:Model engine.training_utils "
    "engine.network:Network "
    "engine.base_layer:Layer +K",
    "engine.training_utils": "engine.training_utils +K,np,losses",
    "initializers": f"api.initializers {_OBJECTS} +np",
    "layers": f"{' '.join(_LAYERS.values())} {_LAYER} {_INPUT} engine.base_layer:serialize,deserialize "
    f"{_OBJECTS} +copy",
    **{f"layers.{name}": f"{sources} {_LAYER}" for name, sources in _LAYERS.items()},
    "legacy": "",
    "legacy.interfaces": "keras1",
    "legacy.layers": f"layers.core:MaxoutDense,Highway layers.recurrent:Recurrent {_LAYER} "
    "layers.convolutional:AtrousConv1D,AtrousConv2D,AtrousConvolution1D,AtrousConvolution2D",
    "losses": f"api.losses {_OBJECTS}",
    "metrics": f"api.losses api.metrics {_OBJECTS}",
    "models": f"{_MODELS} {_INPUT} {_LOADING} api.model_utils:clone_model generic_utils:has_arg,to_list "
    "+K,h5py",
    "objectives": f"api.losses {_OBJECTS}",
    "optimizers": f"api.optimizers {_OBJECTS} +copy,six,tf,interfaces",
    "preprocessing": "",
    "preprocessing.image": "/keras_preprocessing.image.affine_transformations "
    "/keras_preprocessing.image:load_img api.images",
    "preprocessing.sequence": "/keras_preprocessing.sequence api.sequences",
    "preprocessing.text": "/keras_preprocessing.text",
    "regularizers": f"api.regularizers {_OBJECTS}",
    "utils": f"{_QUEUES} {_SCOPES} {_SOURCES} api.data_utils:HDF5Matrix,normalize,to_categorical "
    "generic_utils:serialize_keras_object,deserialize_keras_object engine.summary:print_summary "
    "api.model_utils:multi_gpu_model,plot_model,convert_all_kernels_in_model",
    "utils.conv_utils": "api.conv_utils engine.weight_formats:convert_kernel +K,np",
    "utils.data_utils": f"{_QUEUES} api.data_utils:SequenceEnqueuer,validate_file",
    "utils.generic_utils": "generic_utils api.data_utils:Progbar saved_functions:func_dump,func_load +np",
    "utils.io_utils": "api.data_utils:HDF5Matrix engine.saving:ask_to_proceed_with_overwrite +h5py",
    "utils.layer_utils": f"{_CONVERTING} {_SOURCES} engine.summary:print_summary "
    "engine.variables:count_params +K,np",
    "utils.multi_gpu_utils": "api.model_utils:multi_gpu_model",
    "utils.np_utils": "api.data_utils:to_categorical,normalize +np",
    "utils.training_utils": "api.model_utils:multi_gpu_model",
    "utils.vis_utils": "api.model_utils:model_to_dot,plot_model",
    "wrappers": "",
    "wrappers.scikit_learn": "api.scikit_learn",
}

# What a `+` name is: one of the modules above, or else the library of this name.
IMPORTED = {
    **{
        name: name
        for name in ("activations", "constraints", "initializers", "losses", "optimizers", "regularizers")
    },
    **{
        "K": "backend",
        "conv_utils": "utils.conv_utils",
        "interfaces": "legacy.interfaces",
        "saving": "engine.saving",
    },
}
LIBRARIES = {
    **{
        name: f"tensorflow.python.ops.{name}"
        for name in ("control_flow_ops", "functional_ops", "tensor_array_ops")
    },
    "config_pb2": "tensorflow.core.protobuf.config_pb2",
    "ctc": "tensorflow.python.ops.ctc_ops",
    "device_lib": "tensorflow.python.client.device_lib",
    "moving_averages": "tensorflow.python.training.moving_averages",
    "np": "numpy",
    "tf": "tensorflow.compat.v1",
    "tf_ops": "tensorflow.python.framework.ops",
}

# Keras 2.3's loss and metric classes are tf.keras's.
FROM_TF_KERAS = ("losses", "metrics")

# Our own helpers, which a `from ... import *` must not put over a program's variables.
_HELPERS = """
    Configured Logs TakesStates Windowed defined_in join_input_shape join_kernel_size join_shape lookups
    output_size read_arrays rename split_shape state_sizes text to_snake_case write_arrays
"""
HELPERS = frozenset(_HELPERS.split())
