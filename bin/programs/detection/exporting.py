"""Writing a detector in the layout of the Object Detection API's exports."""

import os
from collections.abc import Mapping

import tensorflow.compat.v1 as tf

import estimators
from bin.programs.detection import trained_settings
from estimators import UsageError, checkpoints, files
from estimators.checkpoints import saved_settings, variables
from estimators.console import log
from estimators.errors import first_few
from input_pipelines.detection import inputs
from model_fns.object_detection import model_lib
from model_fns.object_detection.detector import Detector, Tensors, as_exported
from params import label_map
from params.detection import pipeline
from params.detection.edits import Configs
from params.detection.flags import ExportParams

_FROZEN_GRAPH, _SAVED_MODEL, _TEXT_GRAPH = "frozen_inference_graph.pb", "saved_model", "inference_graph.pbtxt"
_WRITTEN = {_FROZEN_GRAPH, _SAVED_MODEL, _TEXT_GRAPH, "checkpoint", "model.ckpt.index", pipeline.FILE_NAME}


def export(configs: Configs, settings: ExportParams) -> None:
    directory = settings.output_directory
    checkpoints.refuse_wildcards(directory, "output_directory")
    files.check_can_create(directory, "output_directory")
    if taken := sorted(_WRITTEN.intersection(files.names_in(directory))):
        raise UsageError(f"{directory} has {first_few(taken)} already. Give a new output_directory.")
    checkpoint = checkpoints.resolve(settings.trained_checkpoint_prefix, "trained_checkpoint_prefix")
    run_dir = os.path.dirname(checkpoint.path)
    trained_settings.check_against(run_dir, configs)
    # A label map that is there already may be the user's own.
    names = {} if label_map.FILE_NAME in files.names_in(directory) else _class_names(run_dir, configs)

    with tf.Session(graph=tf.Graph()) as session:
        placeholder, outputs = _build(model_lib.build_detector(configs["model"], is_training=False), settings)
        kept_nodes = [*outputs, *_additional_nodes(settings)]
        _restore(session, checkpoint, configs)
        graph = session.graph.as_graph_def()
        frozen = tf.graph_util.convert_variables_to_constants(session, graph, kept_nodes)
        with files.published_together(directory) as draft, files.writing(directory):
            tf.train.Saver(save_relative_paths=True).save(session, os.path.join(draft, checkpoints.BASENAME))
            files.write_atomically(os.path.join(draft, _FROZEN_GRAPH), frozen.SerializeToString())
            files.write_atomically(
                os.path.join(draft, pipeline.FILE_NAME), pipeline.to_text(configs).encode()
            )
            if names:
                files.write_atomically(
                    os.path.join(draft, label_map.FILE_NAME), label_map.to_text(names).encode()
                )
            if settings.write_inference_graph:
                files.write_atomically(os.path.join(draft, _TEXT_GRAPH), str(graph).encode())
            signature = tf.saved_model.predict_signature_def({"inputs": placeholder}, outputs)
            _write_saved_model(os.path.join(draft, _SAVED_MODEL), frozen, signature)
    log.info("Exported step %d to %s", checkpoint.step, directory)


def _class_names(run_dir: str, configs: Configs) -> Mapping[int, str]:
    """The run's own come first: the config's file may have changed since, or not exist from here."""
    if trained := trained_settings.trained_classes(run_dir):
        return trained
    for reader in (*configs["eval_input_configs"], configs["train_input_config"]):
        if reader.label_map_path and files.gfile.exists(reader.label_map_path):
            return label_map.load(reader.label_map_path).categories
    return {}


def _build(detector: Detector, settings: ExportParams) -> tuple[tf.Tensor, Tensors]:
    if settings.input_type == "image_tensor":
        placeholder = tf.placeholder(tf.uint8, settings.image_shape, name=settings.input_type)
        images, true_shapes = detector.preprocess(placeholder)
    else:
        placeholder = tf.placeholder(tf.string, [None], name=settings.input_type)
        decode = inputs.decode_example if settings.input_type == "tf_example" else inputs.decode_image
        # Each is resized on its own, so the images of a batch may differ in size.
        images, true_shapes = tf.map_fn(
            lambda item: tuple(batch[0] for batch in detector.preprocess(decode(item)[None])),
            placeholder,
            fn_output_signature=(tf.float32, tf.int32),
        )
    return placeholder, as_exported(detector.postprocess(detector.predict(images, true_shapes), true_shapes))


def _additional_nodes(settings: ExportParams) -> list[str]:
    names = [name.strip().removesuffix(":0") for name in settings.additional_output_tensor_names.split(",")]
    if unknown := {*names} - {"", *(op.name for op in tf.get_default_graph().get_operations())}:
        raise UsageError(
            f"additional_output_tensor_names has {first_few(sorted(unknown))}, which the graph lacks. "
            "--write_inference_graph shows its nodes."
        )
    return list(filter(None, names))


def _restore(session: tf.Session, checkpoint: checkpoints.Checkpoint, configs: Configs) -> None:
    """The model's variables must all be there. The step may be absent, as it is from some published files."""
    changed = saved_settings.changes(os.path.dirname(checkpoint.path), trained_settings.of_model(configs))
    scaffold = tf.train.Scaffold()
    if configs["eval_config"].use_moving_averages:
        scaffold = estimators.moving_average_scaffold()
    variables.check_fits(checkpoint.path, scaffold, changed.values())
    (scaffold.saver or tf.train.Saver()).restore(session, checkpoint.path)
    tf.train.create_global_step().load(checkpoint.step, session)


def _write_saved_model(path: str, frozen: tf.GraphDef, signature: object) -> None:
    with tf.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(frozen, name="")
        builder = tf.saved_model.Builder(path)
        signatures = {tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signature}
        builder.add_meta_graph_and_variables(session, [tf.saved_model.SERVING], signatures)
        builder.save()
