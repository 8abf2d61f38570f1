"""The Object Detection API's `model_hparams`, which its scripts from before July 2020 import."""

from estimators.compat.contrib.hparams import HParams


def create_hparams(hparams_overrides: str | None = None) -> HParams:
    """Takes text such as `load_pretrained=false`, which turns the `fine_tune_checkpoint` off."""
    return HParams(load_pretrained=True).parse(hparams_overrides or "")
