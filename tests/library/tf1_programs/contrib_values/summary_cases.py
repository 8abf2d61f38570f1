import os
import tempfile

import tensorflow as tf
from common import (
    case,
    contrib,
    start_session,
)


@case
def summary_recording():
    """Nothing is recorded unless a scope says so."""
    summary = contrib.summary
    advance = tf.assign_add(tf.train.create_global_step(), 1)
    with tempfile.TemporaryDirectory() as directory:
        with summary.create_file_writer(directory).as_default():
            by_default = summary.should_record_summaries()
            summary.scalar("unasked", 1.0)
            with summary.always_record_summaries():
                summary.scalar("always", 2.0)
                with summary.never_record_summaries():
                    summary.scalar("never", 3.0)
            with summary.record_summaries_every_n_global_steps(2):
                summary.scalar("even", 4.0, family="group")
            session = start_session()
            summary.initialize(session=session)
            for _ in range(3):
                session.run(summary.all_summary_ops())
                session.run(advance)
            session.run(summary.flush())
        events = [
            e
            for name in os.listdir(directory)
            for e in tf.train.summary_iterator(os.path.join(directory, name))
        ]
    return [
        session.run(by_default),
        sorted((v.tag, e.step, v.simple_value) for e in events for v in e.summary.value),
    ]
