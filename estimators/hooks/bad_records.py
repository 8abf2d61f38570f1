"""How an input pipeline tells the loops about records that it cannot use.

Only TensorFlow ops are involved, because on a Cloud TPU the pipeline runs on another machine.
"""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.console import log, printable
from estimators.errors import UsageError, first_few

_TABLES = ("__estimators_skipped_records",)  # A key that is no string stays out of the saved graph.
_OPEN, _CLOSE = "<bad-record>", "</bad-record>"


def without_bad_records(dataset: tf.data.Dataset, skip: bool) -> tf.data.Dataset:
    """Turns (problem, example) pairs into examples. A problem is '' or a sentence that names the record.

    The first problem ends the run; with `skip`, its record is dropped and counted.
    """
    if skip:
        # A set, so that a record counts once however many epochs meet it.
        skipped = tf.lookup.experimental.MutableHashTable(tf.string, tf.bool, False, checkpoint=False)
        tf.add_to_collection(_TABLES, skipped)

    def reject(problem: tf.Tensor) -> tf.Tensor:
        if skip:
            report = skipped.insert(problem, True)
        else:
            report = tf.raw_ops.Assert(condition=False, data=[tf.strings.join([_OPEN, problem, _CLOSE])])
        with tf.control_dependencies([] if report is None else [report]):
            return tf.constant(False)

    def is_good(problem: tf.Tensor, example: Any) -> tf.Tensor:
        return tf.cond(tf.equal(problem, ""), lambda: tf.constant(True), lambda: reject(problem))

    return dataset.filter(is_good).map(lambda problem, example: example)


def problem_in(error: tf.errors.OpError) -> str | None:
    """Returns the sentence about a bad record, if that is why a run failed."""
    found = re.search(f"{_OPEN}(.*?){_CLOSE}", error.message, re.DOTALL)
    return _unescape(found[1]) if found else None


@contextlib.contextmanager
def as_usage_errors() -> Iterator[None]:
    try:
        yield
    except tf.errors.InvalidArgumentError as error:
        if problem := problem_in(error):
            raise bad_record_error(problem) from None
        raise


def bad_record_error(problem: str, can_skip: bool = True) -> UsageError:
    skip = "Fix or remove it, or pass --skip_bad_records to go on without it."
    sentence = printable(problem) + ("" if problem.endswith("?") else ".")
    return UsageError(f"{sentence} {skip if can_skip else 'No usable record was found.'}")


def report_skipped(problems: list[str]) -> None:
    if problems:
        listed = first_few(map(printable, sorted(problems)), separator="; ")
        log.warning("Skipped %d bad record%s: %s.", len(problems), "" if len(problems) == 1 else "s", listed)


def _unescape(text: str) -> str:
    """Assert prints strings with C escapes, which would garble a path that is not ASCII."""
    return text.encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")


class SkippedRecordsHook(tf.train.SessionRunHook):
    """Reports, when the session ends, what `without_bad_records` dropped."""

    def __init__(self) -> None:
        self.count = 0

    def begin(self) -> None:
        self._problems = [_emptied(table) for table in tf.get_collection(_TABLES)]

    def end(self, session: tf.Session) -> None:
        problems = {text.decode(errors="replace") for texts in session.run(self._problems) for text in texts}
        self.count = len(problems)
        report_skipped(list(problems))


def _emptied(table: Any) -> tf.Tensor:
    """Returns its keys. The session may go on to another evaluation, which counts for itself."""
    keys = table.export()[0]
    with tf.control_dependencies([table.remove(keys)]):
        return tf.identity(keys)
