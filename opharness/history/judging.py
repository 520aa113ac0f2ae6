"""Brings a stored run before the judge."""

from datetime import datetime, timezone
from pathlib import Path

from opharness.history.causes import assessed
from opharness.history.past import Past, read_past
from opharness.history.reference_commit import commit_to_pair
from opharness.history.rules import decide
from opharness.history.store.digest import digest
from opharness.history.store.marks import Mark
from opharness.history.verdict import Verdict


def suspects(reports: Path, run: Path, baseline: Path | None = None) -> list[tuple[str, str]]:
    """The (op, case) pairs to measure once more in a fresh process. Ask until none is left."""
    now = digest(run)
    attempts = now.points["attempts"]
    # After the first round, only those in every round so far can still be in doubt.
    keys = [now.series[place] for place, tries in enumerate(attempts) if tries == attempts.max()]
    if not keys:
        return []
    timeline = read_past(reports, now, baseline).timeline
    return [
        (key.op, key.case)
        for key in keys
        if any(assessed(timeline, one)[1].measure_again for one in timeline.metrics_that_moved(key))
    ]


def pairings(reports: Path, run: Path, baseline: Path | None = None) -> dict[tuple[str, str], str]:
    """For each (op, case), the commit to time it in turns with."""
    now = digest(run)
    if against := now.info.settings.get("against"):
        return {(key.op, key.case): against for key in now.series}
    if not (now.info.commit and now.series):
        return {}
    timeline = read_past(reports, now, baseline).timeline
    commits = {(key.op, key.case): commit_to_pair(timeline, key) for key in now.series}
    return {key: commit for key, commit in commits.items() if commit}


def judge(reports: Path, run: Path, baseline: Path | None = None) -> Verdict:
    past = read_past(reports, digest(run), baseline)
    verdict = decide(past, gate=Mark.GATED.is_on(run))
    aside = past.is_baseline or past.now.header.is_experiment
    if verdict.tone != "bad" and not (verdict.doubts or aside) and past.now.whole:
        Mark.ALL_CLEAR.put_on(run)
    return verdict


def judge_alone(run: Path) -> Verdict:
    """With no history, which a run that has only begun has no use for."""
    return decide(Past(digest(run), datetime.now(timezone.utc)))
