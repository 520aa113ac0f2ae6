"""Other commits, really checked out, loaded and timed."""

import itertools
import json
import shutil

import pytest

from opharness.build.checkouts import checkout
from opharness.errors import UserError
from opharness.git import commit_of, subject
from opharness.runner.planning import may_name
from tests.plugin.conftest import PRELUDE
from tests.runner.repository import OPS, SUITE, Repository

LOGGED = """
import fcntl
from kernels.setting import EXTRA

@op("(Tensor x) -> Tensor")
def flip(x):
    with open(os.environ["OPHARNESS_LOCKS"] + "/cpu-0.use") as lock, open(LOG, "a") as log:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            print(EXTRA, os.getpid(), file=log)
    time.sleep(0.002 * (1 + EXTRA))
    return -x
"""


def found(verdict):
    return [(one.key.metric, one.cause, one.commits.text) for one in verdict.slowdowns]


def latest(repository):
    return json.loads((repository.root / "reports/latest/results.jsonl").read_text())


def test_old_and_new_take_turns_with_the_card_alone_in_several_processes(
    repository, night, tmp_path
):
    log = tmp_path / "log"
    repository.write("ops.py", f"{PRELUDE}LOG = {str(log)!r}\n{LOGGED}")
    repository.write("suites/flip.toml", SUITE + "timing.budget = 0.05\n")
    old = repository.commit("Old")
    night("cpu")
    new = repository.commit("New", extra=9)
    log.unlink()

    verdict = night("cpu")

    (slowdown,) = verdict.slowdowns
    assert (slowdown.cause, slowdown.pair.commit, slowdown.commits.culprit) == ("code", old, new)
    calls = [line.split() for line in log.read_text().splitlines()]
    assert len({pid for extra, pid in calls if extra == "0"}) == slowdown.pair.processes >= 6
    assert len(list(itertools.groupby(calls))) >= 6 * slowdown.pair.processes


def test_an_edit_is_held_against_a_commit_with_no_history(repository, night):
    old = repository.commit("Old")
    repository.write("suites/flip.toml", SUITE.replace("4096", "8192"))  # which the old one lacks
    assert night(against=old).exit_status == 0
    repository.edit(extra=1)
    before = repository.git("status", "--porcelain"), repository.git("worktree", "list")

    verdict = night(against=old)

    edit = ("code", "uncommitted changes")
    assert (verdict.exit_status, found(verdict)) == (1, [("time", *edit), ("launches", *edit)])
    assert (repository.git("status", "--porcelain"), repository.git("worktree", "list")) == before


def test_what_stops_a_pair_is_said(repository, night, tmp_path):
    repository.write("ops.py", "raise ImportError('no kernels')")
    broken = repository.commit("Broken")
    repository.write("ops.py", PRELUDE)
    lacking = repository.commit("No op")
    setting = f"exec(open({str(repository.root / 'src/kernels/setting.py')!r}).read())"
    repository.write("ops.py", PRELUDE + OPS + setting)
    leaking = repository.commit("Reads the checkout")
    repository.write("ops.py", PRELUDE + OPS)
    wrong = repository.commit("Wrong", sign=1)
    repository.commit("Right, and slower", extra=1)
    troubles = {
        broken: "no kernels",
        lacking: "It lacks the op",
        leaking: "from your checkout",
        wrong: "Its op is wrong",
        "0" * 40: "has no commit",
    }
    for commit, trouble in troubles.items():
        verdict = night(against=commit)
        assert (verdict.exit_status, verdict.tone) == (0, "warn")
        assert trouble in verdict.doubts[0]

    shutil.move(repository.root / "ops.py", tmp_path / "installed.py")
    repository.write("pyproject.toml", f'[tool.opharness]\nload = ["{tmp_path}/installed.py"]\n')
    assert "is in no commit" in night(against=repository.commit("Installed")).doubts[0]
    first = latest(repository)["outside"]
    (tmp_path / "installed.py").write_text(PRELUDE + OPS + "# another release")
    repository.write("kernel.cpp", "")  # which it may have been built from
    repository.git("add", "--all")
    night()
    assert first and latest(repository)["outside"] not in ("", first)
    assert latest(repository)["uncommitted"]


def test_only_an_edit_to_what_is_tested_makes_an_experiment(repository, night):
    repository.write("table.txt", "1")
    repository.write("ops.py", PRELUDE + OPS + "open('table.txt').read()\nimport helper")
    repository.write("helper.py", "")
    repository.commit("First")

    def is_experiment(name, text):
        repository.write(name, text)
        night()
        repository.git("checkout", ".")
        return latest(repository)["uncommitted"]

    assert not is_experiment("README.md", "words")
    assert is_experiment("table.txt", "2")
    assert is_experiment("suites/flip.toml", SUITE + "timeout = 30")
    repository.git("rm", "--cached", "my project/helper.py")
    repository.git("commit", "-m", "Lose a file")
    assert is_experiment("helper.py", "")


def test_a_checkout_has_its_submodules_and_a_shallow_clone_says_what_to_do(repository, tmp_path):
    inner = Repository(tmp_path / "inner")
    inner.commit("Inner", extra=5)
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", inner.top, "third")
    old = repository.commit("Old")
    repository.commit("New")

    copy = checkout(repository.top, old)

    assert "5" in (copy / "third/my project/src/kernels/setting.py").read_text()
    repository.git("clone", "-q", "--depth=1", f"file://{repository.top}", tmp_path / "shallow")
    with pytest.raises(UserError, match="git fetch --unshallow"):
        commit_of(tmp_path / "shallow", old)


def test_a_repository_with_longer_hashes_is_checked_out(repository):
    shutil.rmtree(repository.top / ".git")
    repository.git("init", "--object-format=sha256")
    assert (checkout(repository.top, repository.commit("Old")) / "my project/ops.py").exists()


def test_a_subject_cannot_steer_the_terminal(repository):
    assert subject(repository.top, repository.commit("更快\x1b[2J")) == "更快?[2J"


def test_a_suite_names_its_overloads_and_no_op_with_a_longer_name():
    ops = ["npu::add", "npu::add.out", "npu::add_rms_norm"]
    assert [may_name("add", op) for op in ops] == [True, True, False]
