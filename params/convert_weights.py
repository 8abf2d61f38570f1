"""The flags of the command that converts published weights."""

import dataclasses

from estimators.errors import UsageError
from params.fields import setting


@dataclasses.dataclass(frozen=True)
class ConvertWeightsParams:
    model: str = setting(
        "",
        "A model's name on the Hugging Face Hub, such as timm/resnet50.a1_in1k, or a folder with its "
        "model.safetensors and config.json.",
    )
    output_dir: str = setting("", "A new folder for the checkpoint.", is_path=True)

    def __post_init__(self) -> None:
        if not self.model or not self.output_dir:
            raise UsageError("Give both --model and --output_dir.")
