"""Other commits of the user's repository, in the cache. The repository itself is only read."""

from pathlib import Path

from opharness import cache
from opharness.git import git

_SUBMODULE = "160000"
_SHA256_DIGITS = 64
_WAIT_S = 600


def checkout(repository: Path, commit: str) -> Path:
    """The same folder each time, so that what is built from it stays cached too."""
    folder = cache.section("checkouts")
    with cache.locked(folder / commit):
        home = cache.entry(folder, commit)
        copy, done = home / (repository.name or "root"), home / f"{repository.name}.complete"
        if not (done.exists() and copy.is_dir()):
            done.unlink(missing_ok=True)
            cache.prune(folder)
            cache.discard(copy)
            _copy(repository, commit, copy)
            done.touch()
    return copy


def _copy(repository: Path, commit: str, copy: Path) -> None:
    """Not a worktree, which the repository would list, nor an archive, which has no .git."""
    copy.mkdir(parents=True, exist_ok=True)
    git(copy, "init", "--quiet", *["--object-format=sha256"] * (len(commit) == _SHA256_DIGITS))
    fetch = ("fetch", "--quiet", "--depth=1", "--no-recurse-submodules", str(repository), commit)
    git(
        copy, "-c", "protocol.version=2", "-c", "protocol.file.allow=always", *fetch, wait_s=_WAIT_S
    )
    git(copy, "checkout", "--quiet", "--detach", commit, wait_s=_WAIT_S)
    for entry in git(copy, "ls-files", "--stage", "-z").split("\0"):
        fields, _, name = entry.partition("\t")
        if fields.startswith(_SUBMODULE) and (repository / name / ".git").exists():
            _copy(repository / name, fields.split()[1], copy / name)
