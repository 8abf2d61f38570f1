"""A narrow SSD of any family, with random weights that keep its outputs apart."""

import numpy as np
import tensorflow.compat.v1 as tf

from model_fns.object_detection import model_lib
from params.detection import pipeline
from tests.detection import tiny
from tests.support import model_dirs

SIDE = 320

_PLAIN_HEADS = f"""
  anchor_generator {{ ssd_anchor_generator {{ num_layers: LAYERS aspect_ratios: [1, 2, 0.5] }} }}
  box_predictor {{ convolutional_box_predictor {{ kernel_size: 3 use_depthwise: LITE {tiny.HYPERPARAMS} }} }}
"""
_SHARED_HEADS = f"""
  box_predictor {{ weight_shared_convolutional_box_predictor {{
    depth: 16 num_layers_before_predictor: 1 {tiny.HYPERPARAMS}
  }} }}
"""
_PYRAMID = (
    "anchor_generator { multiscale_anchor_generator { min_level: 3 max_level: 6 aspect_ratios: [1, 2] } }"
)
_POOLED = "anchor_generator { ssd_anchor_generator { aspect_ratios: 1 reduce_boxes_in_lowest_layer: false } }"


def config_text(kind, lite=False):
    if kind.endswith("pn"):
        heads = _SHARED_HEADS + (_POOLED if kind.endswith("ppn") else _PYRAMID)
    else:
        heads = _PLAIN_HEADS.replace("LAYERS", "5" if "embedded" in kind else "6").replace("LITE", str(lite))
    return f"""model {{ ssd {{
      num_classes: 3
      image_resizer {{ fixed_shape_resizer {{ height: {SIDE} width: {SIDE} }} }}
      feature_extractor {{
        type: "{kind}" depth_multiplier: 0.25 use_depthwise: {lite} {tiny.HYPERPARAMS}
        override_base_feature_extractor_hyperparams: true
        fpn {{ min_level: 3 max_level: 6 additional_layer_depth: 64 }}
      }}
      {heads}
      box_coder {{ faster_rcnn_box_coder {{}} }}
      similarity_calculator {{ iou_similarity {{}} }}
      matcher {{ argmax_matcher {{}} }}
      loss {{
        classification_loss {{ weighted_sigmoid {{}} }} localization_loss {{ weighted_smooth_l1 {{}} }}
      }}
      post_processing {{
        score_converter: SIGMOID
        batch_non_max_suppression {{
          iou_threshold: 0.6 max_detections_per_class: 10 max_total_detections: 10
        }}
      }}
    }} }}"""


def random_value(name, shape, random):
    if len(shape) == 4:
        fan_in = shape[0] * shape[1] * (1 if "depthwise_weights" in name else shape[2])
        gain = 0.02 if name.endswith("resnet_v1_50/conv1/weights") else 1  # Its pixels are not scaled.
        return random.normal(0, gain / np.sqrt(fan_in), shape)
    return random.normal(1 if name.endswith(("gamma", "variance")) else 0, 0.1, shape)


def write_run(folder, kind, lite=False):
    """Writes a pipeline.config and a checkpoint."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pipeline.config").write_text(config_text(kind, lite))
    configs = pipeline.get_configs_from_pipeline_file(folder / "pipeline.config")
    with tf.Graph().as_default():
        detector = model_lib.build_detector(configs["model"], is_training=False)
        detector.predict(*detector.preprocess(tf.zeros([1, SIDE, SIDE, 3])))
        shapes = {variable.op.name: variable.shape.as_list() for variable in tf.global_variables()}
    random = np.random.RandomState(0)
    values = {name: np.float32(random_value(name, shape, random)) for name, shape in shapes.items()}
    return model_dirs.write_checkpoint(folder / "model.ckpt", values)


def picture():
    """Returns uint8 [1, SIDE, SIDE, 3], in blocks, so that the network sees more than noise."""
    return np.random.RandomState(1).randint(0, 256, (1, 8, 8, 3), np.uint8).repeat(40, 1).repeat(40, 2)
