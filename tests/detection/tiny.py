"""A detector that builds in moments, and files to run it on."""

import contextlib
import dataclasses
from unittest import mock

from model_fns.nets.layers import conv
from model_fns.object_detection.ssd import feature_extractors
from params.detection import pipeline
from tests.detection import records

HYPERPARAMS = """conv_hyperparams {
    activation: RELU_6
    regularizer { l2_regularizer { weight: 0.0001 } }
    initializer { truncated_normal_initializer { stddev: 0.1 } }
    batch_norm { scale: true decay: 0.5 }
}"""
CONFIG = f"""
model {{ ssd {{
  num_classes: 2
  encode_background_as_zeros: true
  image_resizer {{ fixed_shape_resizer {{ height: 32 width: 32 }} }}
  feature_extractor {{
    type: "ssd_mobilenet_v1" depth_multiplier: 0.01 min_depth: 8 num_layers: 2
    override_base_feature_extractor_hyperparams: true
    {HYPERPARAMS}
  }}
  anchor_generator {{ ssd_anchor_generator {{
    num_layers: 2 min_scale: 0.45 aspect_ratios: 0.75 reduce_boxes_in_lowest_layer: false
  }} }}
  box_predictor {{ convolutional_box_predictor {{
    kernel_size: 3 use_dropout: false class_prediction_bias_init: -3 {HYPERPARAMS}
  }} }}
  box_coder {{ faster_rcnn_box_coder {{}} }}
  similarity_calculator {{ iou_similarity {{}} }}
  matcher {{ argmax_matcher {{ force_match_for_each_row: true }} }}
  loss {{ classification_loss {{ weighted_sigmoid {{}} }} localization_loss {{ weighted_smooth_l1 {{}} }} }}
  post_processing {{
    score_converter: SIGMOID
    batch_non_max_suppression {{ max_detections_per_class: 3 max_total_detections: 5 }}
  }}
}} }}
train_config {{
  batch_size: 8
  num_steps: 60
  optimizer {{
    adam_optimizer {{ learning_rate {{ constant_learning_rate {{ learning_rate: 0.02 }} }} }}
    moving_average_decay: 0.5
  }}
}}
train_input_reader {{
  tf_record_input_reader {{ input_path: "train.record" }} label_map_path: "labels.pbtxt"
  max_number_of_boxes: 4
}}
eval_config {{ num_visualizations: 2 }}
eval_input_reader {{
  tf_record_input_reader {{ input_path: "eval.record" }} label_map_path: "labels.pbtxt" max_number_of_boxes: 4
}}
"""
LABEL_MAP = 'item { id: 1 name: "red" } item { id: 2 name: "/g" display_name: "green" }'


def write_project(folder):
    """Returns the config's path. Its own paths are relative to it."""
    records.write(folder / "train.record", records.squares(40))
    records.write(folder / "eval.record", records.squares(7, seed=1))
    (folder / "labels.pbtxt").write_text(LABEL_MAP)
    (folder / "tiny.config").write_text(CONFIG)
    return folder / "tiny.config"


def configs(config_path, override="", **edits):
    read = pipeline.get_configs_from_pipeline_file(config_path, override)
    return pipeline.merge_external_params_with_configs(read, kwargs_dict=edits)


@contextlib.contextmanager
def short_trunk(with_unused_layer=False):
    """Puts two layers in place of MobileNet v1's 27, whose graph takes seconds to build."""

    def build(images, config):
        fine = conv(images, 8, 5, stride=8, scope="Conv2d_0")
        if with_unused_layer:
            conv(fine, 8, 1, scope="Unused")
        return {
            "Conv2d_11_pointwise": fine,
            "Conv2d_13_pointwise": conv(fine, 8, 3, stride=2, scope="Conv2d_1"),
        }

    short = dataclasses.replace(feature_extractors._BACKBONES["mobilenet_v1"], build=build)
    with mock.patch.dict(feature_extractors._BACKBONES, mobilenet_v1=short):
        yield
