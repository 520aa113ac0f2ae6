"""Asks git about a repository."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from opharness.errors import UserError

_WAIT_S = 30  # a hung network disk must not hold up the run
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # controls, and stray bytes
# A git hook has these set, and they would turn a command on our copy to the user's repository.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def git(folder: Path, *arguments: str, wait_s: float = _WAIT_S, index: Path | None = None) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    command = ["git", "--no-optional-locks", "-c", f"core.hooksPath={os.devnull}", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, timeout=wait_s
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise UserError(f"git did not run in {folder}: {error}") from None
    if done.returncode:
        raise UserError(
            f"git {arguments[0]} failed in {folder}: {os.fsdecode(done.stderr)}".strip()
        )
    return os.fsdecode(done.stdout).removesuffix("\n")


def ask(folder: Path, *arguments: str) -> str | None:
    """None where git fails, as it does outside a repository."""
    try:
        return git(folder, *arguments)
    except UserError:
        return None


def top(folder: Path) -> Path:
    if not (found := ask(folder, "rev-parse", "--show-toplevel")):
        raise UserError(f"{folder} is not in a git repository, so it has no other commit to build.")
    return Path(found)


def commit_of(folder: Path, name: str) -> str:
    """The full hash of a branch, a tag or any other name that git takes."""
    repository = top(folder)
    if found := ask(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"):
        return found
    shallow = ask(folder, "rev-parse", "--is-shallow-repository") == "true"
    mend = "This clone is shallow: run `git fetch --unshallow`." if shallow else "Fetch it."
    raise UserError(f"{repository} has no commit {name!r}. {mend}")


def subject(folder: Path, commit: str) -> str:
    found = ask(folder, "show", "--no-patch", "--no-show-signature", "--format=%s", commit)
    return _UNPRINTABLE.sub("?", found or "")


def paths(folder: Path, *arguments: str, index: Path | None = None) -> set[Path]:
    """The files that a command lists with `-z`."""
    return {folder / name for name in git(folder, *arguments, index=index).split("\0") if name}


def changed_since(repository: Path, commit: str) -> set[Path]:
    """The files, and the submodules, that are not as in that commit."""
    own = repository / git(repository, "rev-parse", "--git-path", "index")
    listing = "diff", "-z", "--name-only", "--no-renames", commit, "--"
    # `git diff` rewrites the index, even with --no-optional-locks, so it gets a copy.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "index")
        if own.exists():
            shutil.copy2(own, copy)
        return paths(repository, *listing, index=copy)


def short(commit: str | None) -> str:
    return (commit or "")[:9]  # unique in all but the largest repositories
