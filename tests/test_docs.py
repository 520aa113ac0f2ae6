"""The docs name all that the code offers, and their links lead somewhere."""

import argparse
import importlib
import keyword
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from opharness import cli, plugin
from opharness.check_table import Check

REPOSITORY = Path(__file__).parents[1]
PAGES = sorted(
    page.relative_to(REPOSITORY).as_posix()
    for pattern in ("*.md", "docs/*.md", "examples/*.md", "opharness/**/*.md")
    for page in REPOSITORY.glob(pattern)
)
OPTION = r"--[a-z][a-z-]*"
VARIABLE = r"\bOPHARNESS_[A-Z_]*[A-Z]\b"


def read(page):
    return (REPOSITORY / page).read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"^```.*?^```", "", read(page), flags=re.S | re.M)


def first_cells(page):
    return "\n".join(re.findall(r"^\| (.*?) \|", read(page), re.M))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}


def test_the_reference_has_every_command():
    listed = re.findall(r"`opharness ([a-z][a-z-]*)", first_cells("docs/reference.md"))
    assert set(listed) == set(cli._COMMANDS)


@pytest.mark.parametrize("name", cli._COMMANDS)
def test_the_reference_has_each_commands_options(name):
    module = f"{name}_" if keyword.iskeyword(name) else name.replace("-", "_")
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"opharness.commands.{module}").add_arguments(parser)
    rows = re.findall(rf"`opharness {name}\b.*", first_cells("docs/reference.md"))
    offered = set(re.findall(OPTION, parser.format_usage()))
    assert set(re.findall(OPTION, " ".join(rows))) == offered - {"--reports"}
    assert "`--reports DIR`" in read("docs/reference.md")  # given once, for all that take it


def test_the_reference_has_every_pytest_option():
    offered = set()
    group = SimpleNamespace(addoption=lambda name, **_: offered.add(name))
    plugin.pytest_addoption(SimpleNamespace(getgroup=lambda *_: group))
    assert set(re.findall(rf"^`({OPTION})", first_cells("docs/reference.md"), re.M)) == offered


def test_the_reference_has_every_variable():
    used = {
        name
        for suffix in ("py", "cpp", "h", "cmake")
        for source in REPOSITORY.glob(f"opharness/**/*.{suffix}")
        for name in re.findall(rf'(?<=["{{]){VARIABLE}(?=["}}])', read(source))
    }
    assert set(re.findall(VARIABLE, read("docs/reference.md"))) == used


def test_the_checks_page_has_every_check():
    named = set(re.findall(r"`(\w+)`", first_cells("docs/checks.md")))
    assert {check.value for check in Check} - named == set()
    for group in {check.spec.group for check in Check} - {""}:
        assert f"`{group}`" in read("docs/checks.md")


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = (REPOSITORY / page).parent / path if path else REPOSITORY / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
