"""The weights, config and class names that an export starts from."""

import contextlib
import os
from collections.abc import Collection, Iterator, Mapping

import tensorflow.compat.v1 as tf

import estimators
from bin.programs.detection import trained_settings
from estimators import UsageError, checkpoints, files
from estimators.checkpoints import frozen_graphs, saved_settings, variables
from estimators.compat.replicas import graph_walks
from estimators.console import log
from estimators.errors import first_few
from model_fns.object_detection import model_lib, quantization
from params import label_map
from params.detection import pipeline
from params.detection.edits import Configs
from params.detection.exports import CommonExportParams


class TrainedModel:
    def __init__(self, configs: Configs, settings: CommonExportParams, file_names: Collection[str]) -> None:
        """Checks the weights, and that the export would replace none of `file_names`, nor a config."""
        self._configs, self._directory = configs, settings.output_directory
        checkpoints.refuse_wildcards(self._directory, "output_directory")
        files.check_can_create(self._directory, "output_directory")
        if taken := sorted({*file_names, pipeline.FILE_NAME}.intersection(files.names_in(self._directory))):
            raise UsageError(
                f"{self._directory} has {first_few(taken)} already. Give a new output_directory."
            )
        self.weights = frozen_graphs.resolve(settings.trained_checkpoint_prefix, "trained_checkpoint_prefix")
        self._run_dir = os.path.dirname(self.weights.path)
        trained_settings.check_against(self._run_dir, configs)
        self.class_names = self._find_class_names()
        self.graph_rewriter = pipeline.graph_rewriter_of(configs)
        if self.graph_rewriter and not quantization.has_ranges(self.weights.path):
            raise UsageError(
                f"The config has a graph_rewriter, but {self.weights.path} was trained without quantization. "
                "Remove that block. For an 8-bit model, pass --quantize to export_tflite_ssd_graph."
            )
        self.detector = model_lib.build_detector(configs["model"], is_training=False)

    def _find_class_names(self) -> Mapping[int, str]:
        """The run's own come first: the config's file may have changed since, or not exist from here."""
        if trained := trained_settings.trained_classes(self._run_dir):
            return trained
        readers = (*self._configs["eval_input_configs"], self._configs["train_input_config"])
        for path in (os.path.join(self._run_dir, label_map.FILE_NAME), *(r.label_map_path for r in readers)):
            if path and files.gfile.exists(path):
                return label_map.load(path).categories
        return {}

    def predict(self, images: tf.Tensor, true_shapes: tf.Tensor) -> dict[str, tf.Tensor]:
        """Builds the network as evaluation does, with fake quantization if it was trained so."""
        predictions = self.detector.predict(images, true_shapes)
        if self.graph_rewriter:
            quantization.rewrite(self.graph_rewriter, is_training=False, checkpoint_path=self.weights.path)
        return predictions

    def restore(self, session: tf.Session, output_nodes: Collection[str]) -> None:
        """Loads every variable of the model. The step may be absent, as it is from some published files."""
        path, scaffold = self.weights.path, tf.train.Scaffold()
        if self._configs["eval_config"].use_moving_averages:
            scaffold = estimators.moving_average_scaffold()
        changed = saved_settings.changes(self._run_dir, trained_settings.of_model(self._configs))
        if frozen_graphs.is_frozen_graph(path):  # Freezing has dropped the layers that no output needs.
            needed = graph_walks.needed_for(map(session.graph.get_operation_by_name, output_nodes))
            unused = {each.op.name: each for each in tf.global_variables() if each.op not in needed}
            variables.check_fits(path, scaffold, changed.values(), unused)
            session.run(tf.variables_initializer(list(unused.values())))
            names = variables.shapes_of(tf.global_variables()).keys() - unused.keys()
            variables.load(session, path, {name: name for name in names})
        else:
            variables.check_fits(path, scaffold, changed.values())
            (scaffold.saver or tf.train.Saver()).restore(session, path)

    @contextlib.contextmanager
    def writing(self) -> Iterator[str]:
        """Yields a folder whose files move to the output directory together, with the config and labels."""
        has_label_map = label_map.FILE_NAME in files.names_in(self._directory)  # It may be the user's own.
        with files.published_together(self._directory) as draft, files.writing(self._directory):
            texts = {pipeline.FILE_NAME: pipeline.to_text(self._configs)}
            if self.class_names and not has_label_map:
                texts[label_map.FILE_NAME] = label_map.to_text(self.class_names)
            for name, text in texts.items():
                files.write_atomically(os.path.join(draft, name), text.encode())
            yield draft
        log.info("Exported %s to %s", self.weights.path, self._directory)
