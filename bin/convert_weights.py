"""Turns pretrained ResNet, Inception v4 or DenseNet weights in safetensors form into a checkpoint.

    tf1-estimators convert_weights --model=timm/resnet50.a1_in1k --output_dir=resnet50
    tf1-estimators finetune_main --warm_start_ckpt_path=resnet50 --target_dataset=records --model_dir=run

It needs the extra [pretrained], and no PyTorch.
"""

import importlib.util
import shlex
from collections.abc import Sequence

import estimators
from bin.common import flags
from params.convert_weights import ConvertWeightsParams


def main(argv: Sequence[str] | None = None) -> None:
    settings = ConvertWeightsParams(**flags.parse(ConvertWeightsParams, argv, __doc__))
    if not all(map(importlib.util.find_spec, ("safetensors", "huggingface_hub"))):
        raise estimators.UsageError(
            "This command needs two packages: pip install safetensors huggingface_hub"
        )

    estimators.install()

    from estimators import files
    from model_fns.pretrained import conversion, published

    if files.names_in(settings.output_dir):
        raise estimators.UsageError(
            f"output_dir is {settings.output_dir}, which is not empty. Give a new one."
        )
    files.check_can_create(settings.output_dir, "output_dir")
    model = published.load(settings.model)
    network = conversion.write_checkpoint(model, settings.output_dir)
    print(f"Wrote a checkpoint of {model.architecture} to {settings.output_dir}. To fine-tune it:")
    print(f"  tf1-estimators {network.command}{shlex.quote(settings.output_dir)}")


if __name__ == "__main__":
    estimators.run_command(main)
