"""Reads what a run is held against: the history before it, or a baseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path

from opharness.history.baseline import with_acceptances
from opharness.history.detection.timeline import Timeline
from opharness.history.outcomes import comparable
from opharness.history.store.acceptances import ACCEPTED, Acceptance, read_acceptance_lines
from opharness.history.store.digest import Digest, Entry, SeriesKey, digest, series_id
from opharness.history.store.index import Index, read_index
from opharness.history.store.marks import Mark
from opharness.history.store.records import INFO, NIGHT, ZONES, RunInfo
from opharness.wording import counted


@dataclass(frozen=True)
class Past:
    now: Digest
    present: datetime
    earlier: Sequence[Entry] = ()  # oldest first
    keys: Mapping[int, SeriesKey] = field(default_factory=dict)  # of their series
    acceptances: Sequence[Acceptance] = ()
    is_baseline: bool = False
    flaws: tuple[str, ...] = ()  # runs that are damaged or misdated, and may hide a regression
    notes: tuple[str, ...] = ()  # those that cannot

    @cached_property
    def timeline(self) -> Timeline:
        """It ends with the run being judged."""
        keys = {**self.keys, **{series_id(key): key for key in self.now.series}}
        accepted = () if self.is_baseline else self.acceptances
        return Timeline([*self.earlier, self.now], keys, accepted)

    @cached_property
    def alike(self) -> list[Entry]:
        """The earlier runs with results on this kind of device."""
        info = self.now.info
        night_began = info.started - NIGHT * info.is_shard

        def is_sibling(run: RunInfo) -> bool:
            return run.is_shard and run.started > night_began and not self.is_baseline

        runs = (one for one in self.earlier if one.header.ops and one.info.shares_device(info))
        return [one for one in runs if not is_sibling(one.info)]


def read_past(reports: Path, now: Digest, baseline: Path | None = None) -> Past:
    """With no `baseline`, that which the run was given, if it is still there."""
    present, info = datetime.now(timezone.utc), now.info
    accepted, notes = read_accepted(reports, present)
    if baseline := baseline or recorded_baseline(info):
        old = digest(baseline)
        keys = {series_id(key): key for key in old.series}
        flaws = tuple(_flaws(old, present))
        old, now = with_acceptances(old, now, accepted)
        return Past(now, present, [old], keys, accepted, True, flaws, notes)
    index = read_index(reports, lambda runs: comparable(info, runs))
    own = {info.id, *(part.id for part in info.parts)}
    others = [one for one in index.entries if one.info.id not in own]
    before = [one for one in others if one.info.started < info.started]
    *earlier, _ = without_experiments([*(one for one in before if _dated(one, present)), now])

    # Whatever an older run held, a later one with nothing open has since vouched for it.
    clear = (one for one in reversed(earlier) if _vouches(one, info))
    since = next((one.folder.name for one in clear), "")
    found = [(text, folder.name > since) for folder, text in index.unreadable.items()]
    for one in others:
        hides = one.info.shares_device(info) and one.folder.name > since
        found += [(text, hides) for text in _flaws(one, present)]
    if given := info.settings.get("baseline"):
        mend = "Put it back, or name it with `opharness report --baseline`."
        found.append((f"This run's baseline, {given}, is not here. {mend}", True))
    flaws = tuple(text for text, hides in found if hides)
    notes += tuple(text for text, hides in found if not hides)
    return Past(now, present, earlier, index.keys, accepted, False, flaws, notes)


def recorded_baseline(info: RunInfo) -> Path | None:
    given = info.settings.get("baseline")
    return Path(given) if isinstance(given, str) and Path(given, INFO).is_file() else None


def read_accepted(reports: Path, present: datetime) -> tuple[list[Acceptance], tuple[str, ...]]:
    """The acceptances that count, and a note of any that do not."""
    lines = list(read_acceptance_lines(reports))
    sound = [one for one in lines if one and one.normal_from <= present + ZONES]
    note = (
        f"{reports / ACCEPTED} has {counted(len(lines) - len(sound), 'line')} damaged or dated in "
        "the future, which accept nothing. Correct or delete them."
    )
    return sound, (note,) * (len(sound) < len(lines))


def sound_runs(index: Index, present: datetime) -> tuple[list[Entry], list[str]]:
    """The runs that can be put in order, and what is wrong with any run."""
    flaws = [text for one in index.entries for text in _flaws(one, present)]
    dated = [one for one in index.entries if _dated(one, present)]
    return dated, [*index.unreadable.values(), *flaws]


def without_experiments(runs: Sequence[Entry]) -> list[Entry]:
    """Less those that lie between two runs that are none."""
    clean: dict[str, list[int]] = {}
    for place, run in enumerate(runs):
        if run.info.commit and not run.header.is_experiment and run.header.ops:
            clean.setdefault(run.info.device.name, [place, place])[1] = place
    return [
        run
        for place, run in enumerate(runs)
        if not (run.header.is_experiment and place in range(*clean.get(run.info.device.name, [0])))
    ]


def future_date(run: Entry) -> str:
    return (
        f"{run.folder} is dated {run.info.started:%Y-%m-%d %H:%M}, which is in the future. Set "
        f"this machine's clock, correct `started` in its {INFO}, or delete the folder."
    )


def _dated(run: Entry, present: datetime) -> bool:
    return not run.info.is_after(present)


def _flaws(run: Entry, present: datetime) -> Iterator[str]:
    yield from run.header.faults(run.folder)
    if not _dated(run, present):
        yield future_date(run)


def _vouches(run: Entry, now: RunInfo) -> bool:
    covers = run.whole and run.info.shares_device(now) and run.info.reaches(now, "benchmark")
    return covers and run.info.reaches(now, "correctness") and Mark.ALL_CLEAR.is_on(run.folder)
