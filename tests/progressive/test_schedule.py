import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimators import UsageError
from estimators.progressive import TrainPhase, TrainSchedule
from params.lag import LagCandidatesParams, LagParams

SMALL = st.integers(0, 3)


@given(st.integers(1, 6), SMALL, st.integers(1, 3), st.integers(0, 40), st.data())
def test_phases_join_up_and_the_lod_never_falls(lod_max, transition, training, stop, data):
    schedule = TrainSchedule(2, 1 << lod_max, transition, training, stop)
    assert schedule.schedule[0].nimg_start == 0
    for before, after in itertools.pairwise(schedule.schedule):
        assert before.nimg_stop == after.nimg_start
        assert after.lod_stop - before.lod_stop in (0, 1)
    times = sorted(data.draw(st.lists(st.integers(0, schedule.total_nimg + 99), min_size=2, max_size=6)))
    lods = [schedule.schedule[schedule.phase_index(nimg)].lod(nimg) for nimg in times]
    assert lods == sorted(lods)
    assert 1 <= lods[0] <= lods[-1] <= lod_max


@given(st.integers(1, 4), SMALL, SMALL, st.integers(0, 12))
def test_lag_accepts_just_the_schedules_that_reach_its_scale_in_time(lod_max, transition, training, total):
    try:
        schedule = TrainSchedule(2, 1 << lod_max, transition, training, total)
        is_sound = schedule.lod_max == lod_max and total in (0, schedule.total_nimg // 1024)
    except UsageError:
        is_sound = False
    config = LagParams(scale=1 << lod_max, transition_kimg=transition, training_kimg=training)
    if is_sound:
        config.check_length(total)
    else:
        with pytest.raises(UsageError, match="total_kimg"):
            config.check_length(total)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: TrainPhase(5, 5, 1, 1), "no images"),
        (lambda: TrainPhase(0, 5, 1, 3), "next one"),
        (lambda: TrainSchedule(2, 4, 0, 0, 0), "empty"),
        (lambda: TrainSchedule(8, 4, 1, 1, 0), "cannot fall"),
        (lambda: TrainSchedule(2, 4, -1, 1, 0), "negative"),
    ],
)
def test_impossible_schedules_are_refused(make, message):
    with pytest.raises(UsageError, match=message):
        make()


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 9)), min_size=1))
def test_samples_are_sorted_and_each_comes_once(spans):
    text = ", ".join(f"{start}-{start + more}" if more else str(start) for start, more in spans)
    expected = {start + offset for start, more in spans for offset in range(more + 1)}
    assert LagCandidatesParams(samples=(text,)).sample_indices() == sorted(expected)


@pytest.mark.parametrize("text", ["", ",", "-1", "7-3", "1-2-3", "a", "1.5", "0-99999999999999"])
def test_bad_samples_are_refused(text):
    with pytest.raises(UsageError, match="samples"):
        LagCandidatesParams(samples=(text,)).sample_indices()
