"""A two-stage detector that builds in moments. It runs on the files of `tiny`."""

import contextlib
from unittest import mock

import numpy as np
import tensorflow.compat.v1 as tf

from model_fns.nets.layers import conv
from model_fns.object_detection.rcnn import backbones
from tests.detection import records, tiny

INITIALIZER = "initializer { truncated_normal_initializer { stddev: 0.1 } }"
MODEL = f"""
model {{ faster_rcnn {{
  num_classes: 2
  image_resizer {{ fixed_shape_resizer {{ height: 32 width: 32 }} }}
  feature_extractor {{ type: "faster_rcnn_inception_v2" }}
  first_stage_anchor_generator {{ grid_anchor_generator {{
    height: 16 width: 12 height_stride: 4 width_stride: 4 scales: 1 aspect_ratios: 1
  }} }}
  first_stage_box_predictor_conv_hyperparams {{ {INITIALIZER} }}
  first_stage_box_predictor_depth: 8
  first_stage_max_proposals: 12
  initial_crop_size: 4 maxpool_kernel_size: 2 maxpool_stride: 2
  second_stage_batch_size: 6
  second_stage_balance_fraction: 0.5
  second_stage_box_predictor {{ mask_rcnn_box_predictor {{ fc_hyperparams {{ op: FC {INITIALIZER} }} }} }}
  second_stage_post_processing {{
    score_converter: SOFTMAX
    batch_non_max_suppression {{ iou_threshold: 0.3 max_detections_per_class: 3 max_total_detections: 5 }}
  }}
}} }}
"""
CONFIG = MODEL + tiny.CONFIG[tiny.CONFIG.index("train_config") :]


def model(fields):
    return f"model {{ faster_rcnn {{ {fields} }} }}"


def predictor(fields):
    return model(f"second_stage_box_predictor {{ mask_rcnn_box_predictor {{ {fields} }} }}")


MASK_READERS = "".join(
    f"{reader}_input_reader {{ load_instance_masks: true mask_type: PNG_MASKS }}"
    for reader in ("train", "eval")
)
MASK_MODEL = model("number_of_stages: 3") + predictor(
    f"""predict_instance_masks: true mask_height: 6 mask_width: 6 mask_prediction_conv_depth: 8
    conv_hyperparams {{ {INITIALIZER} }}"""
)
RFCN = model(
    f"""second_stage_box_predictor {{ rfcn_box_predictor {{
        depth: 8 num_spatial_bins_width: 2 crop_height: 6 crop_width: 4 conv_hyperparams {{ {INITIALIZER} }}
    }} }}"""
)
STATIC = model(
    "use_static_shapes: true use_static_balanced_label_sampler: true use_matmul_crop_and_resize: true"
)


def squares_with_masks(count, seed=0):
    """The records of `records.squares`. Each mask is its square."""
    for serialized in records.squares(count, seed):
        example = tf.train.Example.FromString(serialized)
        feature = example.features.feature
        top, left = (feature[f"image/object/bbox/{side}"].float_list.value[0] for side in ("ymin", "xmin"))
        mask = np.zeros((48, 64), np.uint8)
        mask[round(top * 48) :, round(left * 64) :][:24, :24] = 1
        feature["image/object/mask"].bytes_list.value.append(records.png(mask))
        yield example.SerializeToString()


def write_project(folder):
    """Returns the config's path. Its own paths are relative to it."""
    path = tiny.write_project(folder)
    records.write(folder / "train.record", squares_with_masks(40))
    records.write(folder / "eval.record", squares_with_masks(7, seed=1))
    path.write_text(CONFIG)
    return path


class _ShortBackbone(backbones._InceptionV2):
    def _first_stage(self, images):
        return conv(images, 8, 9, stride=4, scope="InceptionV2/Conv2d_1a")

    def _second_stage(self, features):
        return conv(features, 16, 3, scope="InceptionV2/Mixed_5a")


@contextlib.contextmanager
def short_backbone():
    """Puts two layers in place of Inception v2's 69, whose graph takes seconds to build."""
    with mock.patch.dict(backbones._BACKBONES, inception_v2=_ShortBackbone):
        yield
