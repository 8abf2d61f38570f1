"""What a detection command is going to do, checked as far as it can be without TensorFlow."""

import dataclasses
import os
from typing import Any

from estimators.console import log
from params import label_map
from params.detection import paths, pipeline
from params.detection.data import InputReader
from params.detection.edits import Configs
from params.detection.flags import RunParams
from params.detection.pipeline import Pipeline
from params.detection.training import CosineDecay, TrainConfig


@dataclasses.dataclass(frozen=True)
class Plan:
    flags: RunParams
    model_dir: str
    configs: Configs
    pipeline: Pipeline
    trains: bool
    on_validation_data: bool
    on_training_data: bool
    batch_size_in_config: int  # Before --train_batch_size.

    def with_flags(self, flags: RunParams) -> "Plan":
        """Returns the plan for flags that a resumed run has taken from its checkpoint."""
        configs = pipeline.merge_external_params_with_configs(self.configs, kwargs_dict=_edits(flags))
        batch_size = configs["train_config"].batch_size
        train_config = dataclasses.replace(self.pipeline.train_config, batch_size=batch_size)
        return dataclasses.replace(
            self, flags=flags, pipeline=dataclasses.replace(self.pipeline, train_config=train_config)
        )

    @property
    def edits(self) -> dict[str, Any]:
        return _edits(self.flags)

    @property
    def readers(self) -> list[InputReader]:
        """Those whose records will be read."""
        training = [self.pipeline.train_input_reader] if self.trains or self.on_training_data else []
        return training + ([self.pipeline.first_eval_reader] if self.on_validation_data else [])


def make(flags: RunParams, *, trains: bool, evaluates: bool) -> Plan:
    """With `eval_training_data`, an evaluator reads that instead, and a trainer that evaluates reads both."""
    configs = pipeline.get_configs_from_pipeline_file(flags.pipeline_config_path, flags.config_override)
    batch_size_in_config = configs["train_config"].batch_size
    pipeline.merge_external_params_with_configs(configs, kwargs_dict=_edits(flags))
    name = os.path.splitext(os.path.basename(flags.pipeline_config_path))[0]
    on_validation_data = evaluates and (trains or not flags.eval_training_data)
    on_training_data = evaluates and flags.eval_training_data
    used = {
        "train_config": trains,
        "train_input_reader": trains or on_training_data,
        "eval_config": evaluates,
        "eval_input_reader": on_validation_data,
    }
    with pipeline.errors_in(flags.pipeline_config_path):
        plan = Plan(
            flags,
            flags.model_dir or f"train_{name}",
            configs,
            Pipeline.of(configs, [block for block, is_used in used.items() if not is_used]),
            trains,
            on_validation_data,
            on_training_data,
            batch_size_in_config,
        )
        _check_paths(plan)
    maps = [label_map.load(reader.label_map_path) for reader in plan.readers if reader.label_map_path]
    for other in maps[1:]:
        other.check_numbered_like(maps[0].ids_by_text, maps[0].path)
    if trains:
        _warn_of_idle_steps(plan.pipeline.train_config)
    if evaluates and flags.num_eval_steps:
        log.warning(
            "With --num_eval_steps, the scores cover only the first %d batches.", flags.num_eval_steps
        )
    if not flags.model_dir:
        log.info("No --model_dir is given; using %s.", os.path.abspath(plan.model_dir))
    return plan


def _edits(flags: RunParams) -> dict[str, Any]:
    return {"batch_size": flags.train_batch_size, "train_steps": flags.num_train_steps}


def _check_paths(plan: Plan) -> None:
    for reader in plan.readers:
        pipeline.check_paths(reader)
    if plan.on_validation_data or plan.on_training_data:
        pipeline.eval_label_map_path(plan.pipeline)
    # A run that resumes no longer needs the checkpoint that it started from.
    may_resume = "://" in plan.model_dir or os.path.exists(os.path.join(plan.model_dir, "checkpoint"))
    checkpoint = plan.pipeline.train_config.fine_tune_checkpoint
    if checkpoint and plan.trains and plan.flags.load_pretrained and not may_resume:
        paths.check(checkpoint, "train_config.fine_tune_checkpoint")


def _warn_of_idle_steps(config: TrainConfig) -> None:
    schedule = config.optimizer.optimizer.learning_rate
    if isinstance(schedule, CosineDecay) and not 0 < config.num_steps <= schedule.total_steps:
        log.warning(
            "The learning rate is 0 from step %d on, so the later steps learn nothing. "
            "Raise cosine_decay_learning_rate.total_steps, or stop there.",
            schedule.total_steps,
        )
