"""Keeps the reports out of git. The file goes in their folder, so the project's is not touched."""

from pathlib import Path

from opharness.suite.reading.settings import Settings

_HEADING = "# What opharness records. Back it up: the history is not in git.\n"
_OURS = ("runs", "latest", "failures", "accepted.jsonl", "history.db*", ".*.lock")


def reports_gitignore(root: Path, settings: Settings) -> dict[Path, str]:
    """The file and its text, or nothing if the reports are kept outside the project."""
    folder = settings.reports.resolve()
    if not folder.is_relative_to(root.resolve()):
        return {}
    names = (path for path in folder.glob("*") if path.name != ".gitkeep")
    users = (path for path in names if not any(map(path.match, _OURS)))
    sources = (root, settings.suites, settings.references)
    # `git clean -X` deletes what is ignored, so the user's own files must never be.
    if any(users) or any(source.resolve().is_relative_to(folder) for source in sources):
        rules = [f"/{name}" for name in _OURS]
    else:
        rules = ["*", "!.gitignore"]
    return {settings.reports / ".gitignore": _HEADING + "\n".join([*rules, ""])}
