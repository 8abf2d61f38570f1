"""Checking detection records: all of them for `bin.check_data`, or the first few before training."""

import collections
import concurrent.futures
import contextlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.console import log, printable
from estimators.errors import UsageError
from estimators.hooks import bad_records
from estimators.hooks.progress import Progress
from input_pipelines.detection.record_problems import Inspection, Inspector, Kind, Problem
from input_pipelines.images import file_patterns, folders
from input_pipelines.tfrecord import shards
from params import label_map as label_maps
from params.label_map import LabelMap

_QUICK_RECORDS = 256
_RECORDS_AHEAD = 32  # Bounds the images in memory.
_MAX_THREADS = 8
_SHARD_NUMBER = re.compile(r"-\d+-of-\d+")


def quick_check(
    record_patterns: Sequence[str],
    label_map: LabelMap | None,
    num_classes: int,
    skip_bad_records: bool = False,
    mask_type: str | None = None,
) -> None:
    """Reads the first records of some files, so that most mistakes show before training starts.

    What training cannot go on with is a UsageError. The rest gets one warning for each kind: a class that
    the map lacks, say, or a box a little over the border.

    Args:
        record_patterns: One input reader's `input_path`s.
        label_map: That reader's, if it has one.
        num_classes: The model's.
        skip_bad_records: Lets bad records pass, if any box is usable. The input pipeline counts them.
        mask_type: The reader's, if it loads masks.
    """
    survey = _Survey(label_map, num_classes, mask_type=mask_type)
    first_of_kind: dict[tuple[Kind, bool], Problem] = {}
    for problem in survey.problems(find_records(record_patterns), is_quick=True):
        first_of_kind.setdefault((problem.kind, problem.is_error), problem)
    for problem in first_of_kind.values():
        if problem.is_error and problem.kind in (Kind.NUM_CLASSES, Kind.NO_BOXES):
            raise UsageError(_sentence(problem))
        if problem.is_error and not (skip_bad_records and survey.good_records):
            error = bad_records.bad_record_error(problem.text, can_skip=survey.good_records > 0)
            raise UsageError(f"{error} tf1-estimators check_data lists all the problems.")
        if problem.kind is Kind.LABEL_OUT_OF_RANGE:  # The input pipeline keeps these, as the original does.
            log.warning(
                "%s Such records are not skipped: the box is trained as no class.", _sentence(problem)
            )
        if not problem.is_error:
            log.warning("%s tf1-estimators check_data lists all the problems.", _sentence(problem))


def full_check(
    record_patterns: Sequence[str],
    label_map: LabelMap | None,
    num_classes: int | None,
    max_shown: int,
    max_boxes: int | None = None,
    mask_type: str | None = None,
) -> collections.Counter[str]:
    """Prints the problems as they are found, and then a summary. Returns how many there are of each kind."""
    paths = find_records(record_patterns)
    survey = _Survey(label_map, num_classes, max_boxes, mask_type)
    counts: collections.Counter[str] = collections.Counter()
    for problem in survey.problems(paths, is_quick=False):
        counts[problem.kind.value] += 1
        if counts[problem.kind.value] <= max_shown:
            print(f"{'error' if problem.is_error else 'warning'}: {_sentence(problem)}")
    print(
        f"{survey.records} records in {len(paths)} file(s), {survey.boxes.total()} boxes of known classes, "
        f"at most {survey.most_boxes} in an image."
    )
    names = label_map.categories if label_map else {}
    for class_id in sorted({*names, *survey.boxes}):
        print(f"{survey.boxes[class_id]:>9}  {class_id:>3}  {printable(names.get(class_id, ''))}".rstrip())
    return counts


def find_records(patterns: Iterable[str]) -> list[str]:
    """Returns the files that paths, patterns and folders stand for. Each must match something."""
    paths = []
    for pattern in map(os.path.expanduser, patterns):
        if files.is_directory(pattern):
            names = filter(shards.is_record_name, folders.visible_names(pattern))
            found = [files.gfile.join(pattern, name) for name in names]
        elif files.gfile.exists(pattern):
            found = [pattern]
        else:
            found = file_patterns.matches("", pattern, ignore_case=False)
        if not found:
            raise UsageError(
                f"There are no records at {pattern}. Make some with tf1-estimators make_records."
            )
        paths += found
    if not paths:
        raise UsageError("No records were given. Set input_path in the config's input reader.")
    return list(dict.fromkeys(paths))


def label_map_beside(record_patterns: Sequence[str]) -> LabelMap | None:
    path = files.gfile.join(os.path.dirname(find_records(record_patterns)[0]), label_maps.FILE_NAME)
    if not files.gfile.exists(path):
        log.warning("Without --label_map_path, the classes' names are not checked.")
        return None
    log.info("Using the label map %s.", path)
    return label_maps.load(path)


def _sentence(problem: Problem) -> str:
    return printable(problem.text) + ("" if problem.text.endswith("?") else ".")


class _Survey:
    """One pass over some files. It keeps counts and the source ids, never the records."""

    def __init__(
        self,
        label_map: LabelMap | None,
        num_classes: int | None,
        max_boxes: int | None = None,
        mask_type: str | None = None,
    ) -> None:
        self._mask_type = mask_type
        self._label_map, self._num_classes, self._max_boxes = label_map, num_classes, max_boxes
        self._first_places: dict[tuple[str, str], tuple[str, int]] = {}
        self.records = self.good_records = self.most_boxes = 0
        self.boxes: collections.Counter[int] = collections.Counter()

    def problems(self, paths: Sequence[str], is_quick: bool) -> Iterator[Problem]:
        """Yields problems whose texts are whole sentences, without the full stop."""
        yield from self._label_map_problems()
        found = shards.describe_all(paths)
        sample = shards.checked_before_training(found) if is_quick else found
        with (
            contextlib.closing(Inspector(self._label_map, self._num_classes, self._mask_type)) as inspector,
            contextlib.closing(Progress("record", None)) as progress,
            concurrent.futures.ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool,
        ):
            for shard in sample:
                records = itertools.islice(
                    _records(shard), _QUICK_RECORDS // len(sample) if is_quick else None
                )
                number = 0
                while chunk := list(itertools.islice(records, _RECORDS_AHEAD)):
                    for inspection in pool.map(lambda record: _inspect(inspector, record), chunk):
                        number += 1
                        yield from self._count(inspection, shard.path, number)
                    progress.show(self.records)
                if not number:
                    yield Problem(Kind.DAMAGED, f"{shard.path} holds no records", is_error=len(paths) == 1)
            # A sample may have met only images of the background, or of classes left out on purpose.
            unread = (record for shard in found if is_quick for record in _records(shard) if record)
            if not self.boxes and not any(inspector.inspect(r, with_image=False).class_ids for r in unread):
                others = f" and {len(paths) - 1} more file(s)" if len(paths) > 1 else ""
                text = f"There is no box of a known class in {paths[0]}{others}"
                yield Problem(Kind.NO_BOXES, f"{text}. Are these detection records, for this label map?")

    def _label_map_problems(self) -> Iterator[Problem]:
        labels, num_classes = self._label_map, self._num_classes
        if labels and num_classes and labels.max_id != num_classes:
            is_error = labels.max_id > num_classes
            effect = "could never be learnt" if is_error else "are wasted"
            yield Problem(
                Kind.NUM_CLASSES,
                f"num_classes is {num_classes}, but the ids in {labels.path} reach {labels.max_id}, so the "
                f"classes above {min(num_classes, labels.max_id)} {effect}. Set num_classes: {labels.max_id}",
                is_error,
            )

    def _count(self, inspection: Inspection, path: str, number: int) -> Iterator[Problem]:
        problems = inspection.problems
        self.records += 1
        self.good_records += not any(problem.is_error for problem in problems)
        self.boxes.update(inspection.class_ids)
        self.most_boxes = max(self.most_boxes, len(inspection.class_ids))
        if self._max_boxes and len(inspection.class_ids) > self._max_boxes:
            text = f"has {len(inspection.class_ids)} boxes, but max_number_of_boxes keeps {self._max_boxes}"
            problems.append(Problem(Kind.TOO_MANY_BOXES, text, is_error=False))
        if inspection.source_id:
            # Only the shards of one split must differ: training and validation may both count from 0.
            key = (_SHARD_NUMBER.sub("", path), inspection.source_id)
            if (first := self._first_places.setdefault(key, (path, number))) != (path, number):
                text = f"has the source id {inspection.source_id!r}, like record {first[1]} of {first[0]}"
                problems.append(
                    Problem(Kind.DUPLICATE_ID, f"{text}, so evaluation would skip it", is_error=False)
                )
        place = f"{path}, record {number}" + (f" ({inspection.file_name})" if inspection.file_name else "")
        for problem in problems:
            yield problem._replace(text=f"{place}, {problem.text}")


def _records(shard: shards.Shard) -> Iterator[bytes | None]:
    """Yields a file's records, and then None if the rest of it cannot be read."""
    try:
        yield from tf.io.tf_record_iterator(shard.path, tf.io.TFRecordOptions(shard.compression))
    except tf.errors.OpError:
        yield None


def _inspect(inspector: Inspector, record: bytes | None) -> Inspection:
    if record is None:
        text = "is damaged, cut short or not a TFRecord, and so is unreadable, like the rest of the file"
        return Inspection([Problem(Kind.DAMAGED, text)])
    return inspector.inspect(record)
