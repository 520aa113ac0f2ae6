import json
import os
import shutil

import pytest

from opharness import cli, git
from opharness.runner import blame
from opharness.runner.bisection import Bisection
from tests.plugin.conftest import PRELUDE
from tests.runner.repository import OPS


@pytest.fixture
def command(capsys):
    def run(*words):
        capsys.readouterr()
        status = cli.main(words)
        output = capsys.readouterr()
        return status, json.loads(output.out) if "--json" in words else output.out + output.err

    return run


def test_a_slowdown_is_traced_past_a_commit_that_does_not_load(repository, night, command):
    first = repository.commit("First")
    night()
    assert "no open slowdown" in command("bisect", "demo::flip")[1]
    repository.commit("Harmless")
    culprit = repository.commit("Multiply by one", extra=1)
    repository.write("ops.py", "def broken(")
    broken = repository.commit("Broken", extra=1)
    repository.write("ops.py", PRELUDE + OPS)
    for _ in range(3):
        last = repository.commit("Later", extra=1)
    assert "`opharness bisect demo::flip`" in night().reasons[0]
    repository.edit(extra=0)  # the checkout has moved on
    before = repository.state()

    status, answer = command("bisect", "demo::flip", "--json")

    assert (status, answer["commit"], answer["candidates"]) == (0, culprit, [culprit])
    assert answer["skipped"] == [broken]
    assert repository.state() == before
    stored, timed = (command("compare", one, last)[1] for one in (first[:8], "HEAD~5"))
    assert "Timed in turns" not in stored and "1 slower" in stored
    assert "Timed in turns" in timed and "launches 1 → 2" in timed
    assert "Nor is 'mian' a git commit" in command("compare", "mian", "HEAD")[1]


def test_a_failure_is_traced_and_the_search_can_be_taken_up_again(
    repository, night, command, monkeypatch
):
    repository.commit("First")
    night()
    commits = [repository.commit(f"Step {at}", sign=-1 if at < 2 else 1) for at in range(7)]
    night()
    trial = blame.Blame._trial

    def interrupted(self, commit):
        if len(self.trials) == 3:
            raise KeyboardInterrupt
        return trial(self, commit)

    with monkeypatch.context() as patch:
        patch.setattr(blame.Blame, "_trial", interrupted)
        status, output = command("bisect", "demo::flip")
    assert status == 130
    again = output.partition("To go on: opharness ")[2].split()

    status, output = command(*again)

    assert status == 0 and f"The first failing commit is {commits[2]}\n  Step 2" in output


def test_an_uncommitted_edit_blames_no_commit(repository, night, command):
    repository.commit("First")
    night()
    repository.commit("Second")
    repository.edit(extra=1)
    night()

    assert command("bisect", "demo::flip", "--json")[1]["commit"] is None


def test_a_rewritten_history_is_searched_between_the_commits_given(repository, night, command):
    for extra in (0, 1):
        repository.commit("Old", extra)
        night()
    shutil.rmtree(repository.top / ".git")
    repository.git("init")
    good, bad = repository.commit("New"), repository.commit("New", extra=1)

    assert "with --good" in command("bisect", "demo::flip")[1]
    answer = command("bisect", "demo::flip", "--json", "--good", good, "--bad", bad)[1]
    assert answer["commit"] == bad


def test_the_search_enters_a_merged_branch_and_admits_what_it_skipped(repository):
    first = repository.commit("First")
    repository.git("checkout", "-qb", "side")
    skipped, culprit, tip = (repository.commit(f"Side {at}") for at in range(3))
    repository.git("checkout", "-q", "-")
    repository.commit("Main")
    repository.git("merge", "-m", "Merge", "side")
    search = Bisection(repository.top, [first], repository.git("rev-parse", "HEAD"))

    search.search(lambda commit: None if commit == skipped else commit in (culprit, tip))

    assert (search.bad, set(search.candidates())) == (culprit, {culprit, skipped})


def test_asking_what_changed_leaves_the_index_alone(repository):
    repository.commit("First")
    os.utime(repository.root / "ops.py", (1, 1))  # touched, and the same
    repository.edit(extra=10)
    before = repository.state()

    assert git.changed_since(repository.top, "HEAD") == {repository.root / "src/kernels/setting.py"}
    assert repository.state() == before
