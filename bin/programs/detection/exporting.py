"""Writing a detector in the layout of the Object Detection API's exports."""

import os

import tensorflow.compat.v1 as tf

from bin.programs.detection.trained_model import TrainedModel
from estimators import UsageError, checkpoints, files
from estimators.checkpoints import frozen_graphs
from estimators.errors import first_few
from input_pipelines.detection import inputs
from model_fns.object_detection.detector import Tensors, as_exported
from params.detection.edits import Configs
from params.detection.exports import ExportParams

_FROZEN_GRAPH, _SAVED_MODEL, _TEXT_GRAPH = frozen_graphs.FILE_NAME, "saved_model", "inference_graph.pbtxt"
_FILE_NAMES = (_FROZEN_GRAPH, _SAVED_MODEL, _TEXT_GRAPH, "checkpoint", "model.ckpt.index")


def export(configs: Configs, settings: ExportParams) -> None:
    model = TrainedModel(configs, settings, _FILE_NAMES)
    _spell_out_for_opencv(configs)
    with tf.Session(graph=tf.Graph()) as session:
        placeholder, outputs = _build(model, settings)
        kept_nodes = [*outputs, *_additional_nodes(settings)]
        model.restore(session, kept_nodes)
        tf.train.create_global_step().load(model.weights.step, session)
        frozen = frozen_graphs.freeze(session, kept_nodes)
        with model.writing() as draft:
            if settings.write_inference_graph:
                text = str(session.graph.as_graph_def())
                files.write_atomically(os.path.join(draft, _TEXT_GRAPH), text.encode())
            tf.train.Saver(save_relative_paths=True).save(session, os.path.join(draft, checkpoints.BASENAME))
            frozen_graphs.write(os.path.join(draft, _FROZEN_GRAPH), frozen)
            signature = tf.saved_model.predict_signature_def({"inputs": placeholder}, outputs)
            _write_saved_model(os.path.join(draft, _SAVED_MODEL), frozen, signature)


def _spell_out_for_opencv(configs: Configs) -> None:
    """Writes out the defaults of SSD's anchors and box coder: OpenCV's script reads the config as text."""
    ssd = configs["model"].ssd
    for choice in (ssd.anchor_generator, ssd.box_coder):
        for _, block in choice.ListFields():
            for field in block.DESCRIPTOR.fields:
                if isinstance(value := getattr(block, field.name), int | float):
                    setattr(block, field.name, value)


def _build(model: TrainedModel, settings: ExportParams) -> tuple[tf.Tensor, Tensors]:
    detector = model.detector
    if settings.input_type == "image_tensor":
        placeholder = tf.placeholder(tf.uint8, settings.image_shape, name=settings.input_type)
        # TensorFlow can resize uint8, but TFLite and ONNX cannot.
        images, true_shapes = detector.preprocess(tf.cast(placeholder, tf.float32))
    else:
        placeholder = tf.placeholder(tf.string, [None], name=settings.input_type)
        decode = inputs.decode_example if settings.input_type == "tf_example" else inputs.decode_image
        # Each is resized on its own, so the images of a batch may differ in size.
        images, true_shapes = tf.map_fn(
            lambda item: tuple(batch[0] for batch in detector.preprocess(decode(item)[None])),
            placeholder,
            fn_output_signature=(tf.float32, tf.int32),
        )
    return placeholder, as_exported(detector.postprocess(model.predict(images, true_shapes), true_shapes))


def _additional_nodes(settings: ExportParams) -> list[str]:
    names = [name.strip().removesuffix(":0") for name in settings.additional_output_tensor_names.split(",")]
    if unknown := {*names} - {"", *(op.name for op in tf.get_default_graph().get_operations())}:
        raise UsageError(
            f"additional_output_tensor_names has {first_few(sorted(unknown))}, which the graph lacks. "
            "--write_inference_graph shows its nodes."
        )
    return list(filter(None, names))


def _write_saved_model(path: str, frozen: tf.GraphDef, signature: object) -> None:
    with tf.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(frozen, name="")
        builder = tf.saved_model.Builder(path)
        signatures = {tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signature}
        builder.add_meta_graph_and_variables(
            session, [tf.saved_model.SERVING], signatures, strip_default_attrs=True
        )
        builder.save()
