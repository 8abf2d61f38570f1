"""Reads every detection record, and reports by file and record what would spoil training.

    tf1-estimators check_data --pipeline_config_path=pipeline.config
    tf1-estimators check_data --records=records --label_map_path=records/label_map.pbtxt --num_classes=10

It exits with status 2 if it finds anything.
"""

import collections
import io
import sys
from collections.abc import Sequence

import estimators
from bin.common import flags
from params import label_map
from params.check_data import CheckDataParams
from params.detection import pipeline, typed
from params.detection.data import InputReader


def main(argv: Sequence[str] | None = None) -> None:
    settings = CheckDataParams(**flags.parse(CheckDataParams, argv, __doc__, rest="records"))
    readers, num_classes = _read_config(settings.pipeline_config_path)
    map_paths = {settings.label_map_path, *(reader.label_map_path for reader in readers)}
    maps = {path: label_map.load(path) for path in sorted(map_paths) if path}

    from input_pipelines.detection import checking

    if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal's encoding may lack a name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    counts: collections.Counter[str] = collections.Counter()
    for reader in readers:
        print(f"{reader.where}:")
        patterns, labels = reader.tf_record_input_reader.input_path, maps.get(reader.label_map_path)
        counts += checking.full_check(
            patterns,
            labels,
            num_classes,
            settings.max_shown,
            reader.max_number_of_boxes,
            reader.loaded_mask_type,
        )
    if settings.records:
        labels = maps.get(settings.label_map_path) or checking.label_map_beside(settings.records)
        counts += checking.full_check(settings.records, labels, settings.num_classes, settings.max_shown)
    if counts:
        listed = "".join(f"\n{count:>9}  {kind}" for kind, count in counts.items())
        raise estimators.UsageError(f"Found {counts.total()} problem(s):{listed}")
    print("No problems found.")


def _read_config(path: str) -> tuple[list[InputReader], int | None]:
    """Returns the readers and `num_classes`. The model need not be one that we can train."""
    if not path:
        return [], None
    configs = pipeline.get_configs_from_pipeline_file(path)
    blocks = {"train_input_reader": configs["train_input_config"]}
    for index, block in enumerate(configs["eval_input_configs"]):
        blocks["eval_input_reader" + (f"[{index}]" if index else "")] = block
    with pipeline.errors_in(path):
        readers = [typed.convert(InputReader, block, where) for where, block in blocks.items()]
        for reader in readers:
            pipeline.check_paths(reader)
    return readers, configs["model"].ssd.num_classes or configs["model"].faster_rcnn.num_classes or None


if __name__ == "__main__":
    estimators.run_command(main)
