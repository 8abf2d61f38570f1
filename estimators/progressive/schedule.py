"""When a model grows. Time is counted in images; a lod, or level of detail, is log2 of a resolution."""

import dataclasses
import math
from collections.abc import Iterable

from estimators.console import log
from estimators.errors import UsageError

KIMG = 1024


@dataclasses.dataclass
class TrainPhase:
    """A stretch of training that stays at one lod, or fades into the next."""

    nimg_start: int
    nimg_stop: int
    lod_start: int
    lod_stop: int

    def __post_init__(self) -> None:
        if self.nimg_start >= self.nimg_stop:
            raise UsageError(f"{self} has no images. nimg_stop must be above nimg_start.")
        if self.lod_stop - self.lod_start not in (0, 1):
            raise UsageError(f"{self} must stay at its lod, or fade into the next one.")

    def lod(self, nimg_cur: int) -> float:
        if self.lod_start == self.lod_stop:
            return self.lod_stop
        share = (nimg_cur - self.nimg_start) / (self.nimg_stop - self.nimg_start)
        return self.lod_start + min(max(share, 0), 1)


class TrainSchedule:
    """For each lod a steady phase, then a fade into the next. A length of 0 leaves those phases out.

    The last steady phase runs until `stop_kimg` in all; if that is 0, it is as long as the others.
    """

    def __init__(
        self,
        resolution_start: int,
        resolution_stop: int,
        transition_kimg: int,
        training_kimg: int,
        stop_kimg: int,
    ) -> None:
        if not 1 <= resolution_start <= resolution_stop:
            raise UsageError(
                f"The resolution goes from {resolution_start} to {resolution_stop}; "
                "it must start at 1 or more, and cannot fall."
            )
        lengths = f"transition_kimg {transition_kimg}, training_kimg {training_kimg}, stop_kimg {stop_kimg}"
        if min(transition_kimg, training_kimg, stop_kimg) < 0:
            raise UsageError(f"A schedule's lengths cannot be negative: {lengths}.")
        self.transition_nimg, self.training_nimg = transition_kimg * KIMG, training_kimg * KIMG
        self.lod_start = math.ceil(math.log2(resolution_start))
        self.lod_stop = math.ceil(math.log2(resolution_stop))
        self.schedule: list[TrainPhase] = []
        for lod in range(self.lod_start, self.lod_stop):
            self._extend(self.training_nimg, lod, lod)
            self._extend(self.transition_nimg, lod, lod + 1)
        rest = stop_kimg * KIMG - self.total_nimg if stop_kimg else self.training_nimg
        self._extend(rest, self.lod_stop, self.lod_stop)
        if not self.schedule:
            raise UsageError(f"The schedule is empty: {lengths}. Make one of them longer.")
        if stop_kimg and (rest < 0 or self.lod_max < self.lod_stop):
            log.warning(
                "stop_kimg is %d, too few for the growth. The schedule ends after %d kimg, at lod %d of %d.",
                stop_kimg,
                self.total_nimg // KIMG,
                self.lod_max,
                self.lod_stop,
            )

    def _extend(self, nimg: int, lod_start: int, lod_stop: int) -> None:
        if nimg > 0:
            self.schedule.append(TrainPhase(self.total_nimg, self.total_nimg + nimg, lod_start, lod_stop))

    @property
    def lod_min(self) -> int:
        return self.schedule[0].lod_start

    @property
    def lod_max(self) -> int:
        return self.schedule[-1].lod_stop

    @property
    def total_nimg(self) -> int:
        return self.schedule[-1].nimg_stop if self.schedule else 0

    def phase_index(self, nimg_cur: int) -> int:
        """Returns the first phase that has images left, or else the last one."""
        unfinished = (index for index, phase in enumerate(self.schedule) if nimg_cur < phase.nimg_stop)
        return next(unfinished, len(self.schedule) - 1)


def phase_in_stage(phases: Iterable[TrainPhase], stage: int, nimg: int) -> TrainPhase | None:
    """Returns the phase that a checkpoint of `stage` is in after `nimg` images."""
    own = [phase for phase in phases if phase.lod_stop == stage]
    return next((phase for phase in own if nimg < phase.nimg_stop), own[-1] if own else None)
