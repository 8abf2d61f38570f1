"""The input readers and `eval_config` as typed values. See `typed` for how these classes are filled."""

from dataclasses import dataclass
from typing import Annotated, Literal

from params.detection.model import Many
from params.detection.typed import Bounds, Count, CountOrZero, Fraction

MetricsSet = Literal[
    "coco_detection_metrics",
    "coco_mask_metrics",
    "pascal_voc_detection_metrics",
    "weighted_pascal_voc_detection_metrics",
    "pascal_voc_instance_segmentation_metrics",
    "weighted_pascal_voc_instance_segmentation_metrics",
    "oid_V2_detection_metrics",
    "oid_challenge_detection_metrics",
    "oid_challenge_segmentation_metrics",
    "open_images_metrics",  # The first name of oid_V2_detection_metrics, which sample configs still have.
]


@dataclass(frozen=True)
class TfRecordInputReader:
    input_path: tuple[str, ...]


@dataclass(frozen=True)
class InputReader:
    where: str
    name: str
    tf_record_input_reader: TfRecordInputReader
    label_map_path: str
    max_number_of_boxes: Many
    num_epochs: CountOrZero
    sample_1_of_n_examples: Count
    shuffle: bool
    shuffle_buffer_size: CountOrZero
    filenames_shuffle_buffer_size: CountOrZero
    num_readers: Count
    num_parallel_batches: Count
    num_prefetch_batches: int
    load_instance_masks: bool
    mask_type: str
    # Of queues and threads that we lack, or about data that is never loaded.
    NO_EFFECT = (
        "read_block_length",
        "queue_capacity",
        "min_after_dequeue",
        "prefetch_size",
        "num_parallel_map_calls",
        "use_display_name",
    )

    @property
    def loaded_mask_type(self) -> str | None:
        """How the records store their masks, or None if they are not read."""
        return self.mask_type if self.load_instance_masks else None


@dataclass(frozen=True)
class EvalConfig:
    batch_size: Count
    metrics_set: tuple[MetricsSet, ...]
    include_metrics_per_category: bool
    all_metrics_per_category: bool
    use_moving_averages: bool
    use_dummy_loss_in_eval: bool
    retain_original_images: bool
    num_visualizations: Annotated[int, Bounds(minimum=0, maximum=10_000)]
    min_score_threshold: Fraction
    max_num_boxes_to_visualize: CountOrZero
    skip_scores: bool
    skip_labels: bool
    image_classes_field_map_empty_to_ones: bool
    # The original's Estimator path ignores these too.
    NO_EFFECT = (
        "num_examples",
        "max_evals",
        "eval_interval_secs",
        "eval_master",
        "save_graph",
        "export_path",
        "ignore_groundtruth",
        "eval_instance_masks",
        "visualization_export_dir",
        "visualize_groundtruth_boxes",
        "groundtruth_box_visualization_color",
        "keep_image_id_for_visualization_export",
    )
