"""LAG's settings: the model's own, which name its run directory, and the flags of its three commands."""

import dataclasses
import re

from estimators.errors import UsageError
from params.common import CheckpointParams, ReplicaParams, TuningParams
from params.fields import like, setting

MAX_GRID_ROWS = 4096

_SAMPLE_RANGE = re.compile(r"(\d{1,18})(?:\s*-\s*(\d{1,18}))?", re.ASCII)


@dataclasses.dataclass(frozen=True)
class LagParams:
    scale: int = setting(4, "The super-resolution factor: a power of 2.", minimum=2)
    downscaler: str = setting(
        "average", "How the low-resolution input is made.", choices=("average", "bicubic")
    )
    lr: float = setting(0.001, "Adam's learning rate.", minimum=0)
    batch: int = setting(16, "Images in a step, over all GPUs.", minimum=1)
    training_kimg: int = setting(
        2048, "The length of each steady phase in kimg. One kimg is 1024 images.", minimum=0
    )
    transition_kimg: int = setting(2048, "The length in kimg of each fade into the next stage.", minimum=0)
    blocks: int = setting(8, "Residual blocks in the generator, and last layers in the critic.", minimum=1)
    filters: int = setting(
        256,
        "Convolution filters at the low resolution. Each stage has half as many as the one before.",
        minimum=1,
    )
    filters_min: int = setting(64, "The fewest convolution filters that any stage has.", minimum=1)
    noise_dim: int = setting(
        64, "Channels of noise that the generator gets beside the input image.", minimum=0
    )
    mse_weight: float = setting(
        10.0, "The weight of the loss that ties the zero-noise output to the original.", minimum=0
    )
    wass_target: float = setting(1.0, "The target gradient norm of the critic's gradient penalty.", above=0)
    ttur: int = setting(
        4, "A factor on the critic's loss. Adam's normalization nearly cancels it.", minimum=1
    )
    weight_avg: float = setting(
        0.999, "The decay of the generator's moving averages; 0 for none.", minimum=0, maximum=1
    )
    lod_min: int = setting(1, "The first stage.", minimum=1, maximum=1, is_flag=False)

    def __post_init__(self) -> None:
        if self.scale & (self.scale - 1):
            raise UsageError(f"scale is {self.scale}; it must be a power of 2, such as 2, 4 or 8.")

    @property
    def growth_kimg(self) -> int:
        """What comes before the last steady phase."""
        return (self.scale.bit_length() - 2) * (self.training_kimg + self.transition_kimg)

    def check_length(self, total_kimg: int) -> None:
        """Refuses a schedule that is empty, is longer than `total_kimg`, or never reaches `scale`."""
        ends_in_a_fade = self.scale > 2 and self.transition_kimg > 0
        least = self.growth_kimg + (0 if ends_in_a_fade else 1)
        if total_kimg and total_kimg < least:
            raise UsageError(
                f"total_kimg is {total_kimg}, but it takes {least} to reach scale {self.scale}. "
                "Raise it, set it to 0, or lower training_kimg and transition_kimg."
            )
        if not (total_kimg or self.training_kimg or ends_in_a_fade):
            raise UsageError("The schedule is empty: training_kimg and total_kimg are 0. Raise one of them.")


@dataclasses.dataclass(frozen=True)
class ImageSetParams:
    """Which images to read. The last three are for a folder."""

    dataset: str = setting(
        "cifar10",
        "A folder of images, or the name of the original's records, such as celeba128.",
        is_path=True,
    )
    data_dir: str | None = setting(None, "Where the named records are. By default, $ML_DATA.", is_path=True)
    skip_bad_records: bool = setting(False, "Skip unreadable images, and report how many there were.")
    image_size: int = setting(
        64,
        "The side in pixels of the squares that a folder's images are cropped and resized to.",
        minimum=2,
        maximum=4096,
    )
    grey: bool = setting(False, "Read a folder's images with one channel.")
    flip: bool = setting(True, "Mirror half of a folder's training images.")


FOLDER_SETTINGS = ("image_size", "grey", "flip")


@dataclasses.dataclass(frozen=True)
class LagMainParams(LagParams, ImageSetParams, ReplicaParams):
    train_dir: str = setting(
        "./experiments", "The directory below which the run directory is made.", is_path=True
    )
    total_kimg: int = setting(
        0, "The length of the run in kimg. With 0, the last phase takes training_kimg.", minimum=0
    )
    save_kimg: int = setting(64, "The kimg between two TensorBoard summaries.", minimum=0)
    report_kimg: int = setting(64, "The kimg between two log lines with the mean losses.", minimum=0)
    save_checkpoints_secs: int = setting(
        600, "Seconds between checkpoints; with 0, save only after a phase and to stop.", minimum=0
    )
    random_seed: int | None = setting(
        None, "The seed for initial weights, noise, shuffling and flips.", minimum=0
    )
    keep_checkpoint_max: int = like(
        CheckpointParams,
        "keep_checkpoint_max",
        help="The number of recent checkpoints to keep in each stage; 0 for all.",
    )
    reset: bool = setting(False, "Delete the run directory before training.")
    memtest: bool = setting(False, "Only try a few steps of the last two phases, in a temporary directory.")
    log_device_placement: bool = setting(False, "Print the device of every op.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_length(self.total_kimg)
        images = 1024 * (self.total_kimg or self.growth_kimg + self.training_kimg)
        if self.batch > images:
            raise UsageError(f"batch is {self.batch}, but the whole schedule has {images} images. Lower it.")
        if self.reset and self.memtest:
            raise UsageError("--memtest leaves the run alone, and --reset deletes it. Give one of them.")


@dataclasses.dataclass(frozen=True)
class LagEvalParams(TuningParams):
    ckpt: str = setting("", "A run directory, or one checkpoint in it.", is_path=True)
    dataset: str = setting(
        "",
        "A folder of images, or the name of the original's records. By default, the run's own.",
        is_path=True,
    )
    data_dir: str | None = setting(
        None, "Where the named records are. By default, $ML_DATA, or where the run had them.", is_path=True
    )
    image_size: int | None = setting(
        None,
        "The side of the squares that a folder's images are cut to. By default, the run's own.",
        minimum=2,
        maximum=4096,
    )
    skip_bad_records: bool = setting(False, "Skip unreadable images, and report how many there were.")
    batch: int = setting(64, "Images to enlarge at once.", minimum=1)


@dataclasses.dataclass(frozen=True)
class LagScoringParams(LagEvalParams):
    eval_all_checkpoints: bool = setting(
        False, "Evaluate every kept checkpoint of the run, from the oldest on, and not only the newest."
    )
    keep_best_checkpoint: str | None = setting(
        None,
        "Copy the checkpoint with the lowest value of this metric to <run directory>/best.",
        choices=("rmse",),
    )


@dataclasses.dataclass(frozen=True)
class LagCandidatesParams(LagEvalParams):
    samples: tuple[str, ...] = setting((), "Test images, counted from 0, and ranges of them: 0,3-7.")
    ncand: int = setting(
        16, "Outputs for each image, with noise that rises from 0 to 1.", minimum=1, maximum=1024
    )
    bicubic: bool = setting(False, "Add a third column with the bicubic enlargement.")
    save_to: str = setting("test.png", "The PNG file to write.", is_path=True)

    @property
    def deviations(self) -> list[float]:
        return [index / max(self.ncand - 1, 1) for index in range(self.ncand)]

    def sample_indices(self) -> list[int]:
        """Sorted, each once."""
        indices: set[int] = set()
        for item in filter(None, map(str.strip, ",".join(self.samples).split(","))):
            found = _SAMPLE_RANGE.fullmatch(item)
            span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
            if not span:
                raise UsageError(f"samples has {item!r}. Give numbers from 0 and rising ranges, as in 0,3-7.")
            indices.update(span[: MAX_GRID_ROWS + 1])
            if len(indices) > MAX_GRID_ROWS:
                raise UsageError(f"samples names over {MAX_GRID_ROWS} images, the limit for one picture.")
        if not indices:
            raise UsageError("--samples must be given, as in --samples=0,3-7. See --help.")
        return sorted(indices)
