"""Whether the commit says all about the code that was timed."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from opharness import cache, git
from opharness.build.folders import Built
from opharness.cache.snapshot import Files
from opharness.suite import Suite

_CODE = (".py", ".so", ".o")
_PROSE = (".md", ".rst")


@dataclass(frozen=True)
class Loaded:
    """A device process's files."""

    read: frozenset[Path]
    holding: frozenset[Path]  # ops' code


@dataclass(frozen=True)
class Provenance:
    uncommitted: tuple[Path, ...] = ()  # the changed and new files that were used
    outside: tuple[Path, ...] = ()  # ops' code that no commit holds, such as an installed wheel's

    @functools.cached_property
    def outside_digest(self) -> str:
        files = Files(cache.section("objects"))
        states = sorted(f"{one.name} {files.state(str(one))}" for one in self.outside)
        return cache.digest(*states) if states else ""


class WorkTree:
    def __init__(self, root: Path) -> None:
        self._root, self.top = root.resolve(), git.top(root)
        self._tracked = git.paths(self.top, "ls-files", "-z", "--recurse-submodules")
        self._changed = git.changed_since(self.top, "HEAD")

    def provenance(self, suite: Suite, loaded: Loaded, builds: Mapping[Path, Built]) -> Provenance:
        root = self._root
        sources = {one for one in loaded.read if one.suffix == ".py"}
        sources |= {(root / suite.path).resolve(), root / "pyproject.toml", root / "conftest.py"}
        for built in builds.values():
            sources |= {
                Path(one).resolve() for one in built.inputs if one.startswith(f"{self.top}/")
            }
        used = {one for one in sources | loaded.read if one.is_relative_to(self.top)}
        used |= {folder for one in used for folder in one.parents}

        new = self._not_ignored(frozenset(filter(Path.is_file, sources & used - self._tracked)))
        made = [built.tree for source, built in builds.items() if source.is_relative_to(self.top)]
        held = {file for one in loaded.holding for file in _with_its_package(one)}
        outside = {
            one for one in held - self._tracked - new if not any(map(one.is_relative_to, made))
        }

        def is_used(path: Path) -> bool:
            staged = path.suffix == ".py" and any(map(path.is_relative_to, builds))
            # Nothing tells what a library that the user built was made from.
            built_in = bool(outside) and path.suffix not in _PROSE
            return path in used or staged or built_in or not path.exists()

        return Provenance(
            tuple(sorted({*filter(is_used, self._changed), *new})), tuple(sorted(outside))
        )

    def _not_ignored(self, files: frozenset[Path]) -> set[Path]:
        names = (f":(literal){one}" for one in files)
        listing = ("ls-files", "-z", "--others", "--exclude-standard", "--", *names)
        return git.paths(self.top, *listing) if files else set()


def _with_its_package(file: Path) -> set[Path]:
    """Python may import the rest of a package late, as CANN reads its kernels."""
    package = file.parents[2] if file.name.startswith("libcust_op") else None
    for folder in file.parents:
        if not (folder / "__init__.py").is_file():
            break
        package = folder
    return {file, *(one for one in (package.rglob("*") if package else ()) if one.suffix in _CODE)}
