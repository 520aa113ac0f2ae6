"""An xfail excuses one kind of finding, and what only follows from that."""

import re
from pathlib import Path

import pytest

from opharness.check_table import SANITIZER_KINDS, STOPPING_KINDS, Check
from opharness.errors import UserError
from opharness.results import Finding
from opharness.runner import xfails
from opharness.runner.attempt import Attempt
from opharness.suite import Case
from tests.checks.test_checks import ONE

REFERENCE = 'reference = "subjects:twice_with"\n'


def run(cpu, faults, named, check="accuracy", reference=REFERENCE):
    entry = 'reason = "known"' + (f", check = {named}" if named else "")
    text = f'{ONE}{reference}args.faults = "{faults}"\nsweep.layouts = "sliced"\n'
    suite = cpu.suite("subjects::troubled", f"{text}xfail = [{{ {entry} }}]")
    return next(one for one in cpu.results(suite, check) if one.outcome != "unsupported")


def advice(findings):
    return dict(findings[0].details)["xfail"].rpartition("check = ")[2]


@pytest.mark.parametrize(
    ("faults", "named", "check", "values"),
    [
        ("wrong", None, "accuracy", "compared"),
        ("wrong", "'layouts'", "layouts", "compared"),
        ("refuses", None, "accuracy", "none"),
        ("refuses", "'accuracy'", "accuracy", "none"),
        ("unwritten", None, "accuracy", "compared"),
        ("unwritten", "'memory'", "accuracy", "compared"),
        ("unwritten", "'memory'", "repeats", "compared"),
        ("stray", "'memory'", "accuracy", "compared"),
        ("wrong stray", "['accuracy', 'memory']", "accuracy", "compared"),
        ("crashes", "'crash'", "accuracy", "none"),
    ],
)
def test_what_is_excused(cpu, faults, named, check, values):
    result = run(cpu, faults, named, check)
    assert (result.outcome, result.reason, result.values) == ("xfailed", "known", values)


def test_unwritten_elements_are_wrong_values_with_no_reference_too(cpu):
    result = run(cpu, "unwritten", None, reference="")
    assert (result.outcome, result.values) == ("xfailed", "no_reference")


@pytest.mark.parametrize(
    ("faults", "named", "check", "first"),
    [
        ("crashes", None, "accuracy", "crash"),
        ("wrong stray", None, "accuracy", "memory"),
        ("unwritten stray", "'accuracy'", "accuracy", "memory"),
        ("wrong stray", "'layouts'", "layouts", "memory"),
        ("refuses stray", None, "accuracy", "memory"),
        ("wrong", "'crash'", "accuracy", "accuracy"),
        ("wrong stray", "'memory'", "accuracy", "accuracy"),
        ("wrong unwritten", "'memory'", "accuracy", "accuracy"),
        ("refuses", "'memory'", "accuracy", "call"),
    ],
)
def test_what_is_not_excused_leads_and_says_how_to_name_it(cpu, faults, named, check, first):
    result = run(cpu, faults, named, check)
    assert (result.outcome, result.errors[0].check) == ("failed", first)
    assert advice(result.errors) == f'"{first}"'


def seen(kind, severity="error"):
    return Finding(Check.SANITIZER, severity, "at k.cpp:1", kind)


WRONG = Finding(Check.ACCURACY, "error", "is wrong", "values")
STOPPED = Finding(Check.DEVICE, "error", "failed on the device", "507035")
TIMED_OUT = Finding(Check.HANG, "error", "failed on the device", "507034")
STRAY = Finding(Check.MEMORY, "error", "writes past the end", "stray")
LEAK = Finding(Check.LEAKS, "error", "leaks", "leaks")


@pytest.mark.parametrize(
    ("findings", "names", "missing"),
    [
        ((seen("pipe-race"), WRONG), None, '"pipe-race"'),
        ((seen("pipe-race"), WRONG), ["pipe-race"], None),
        ((seen("pipe-race"), WRONG), ["sanitizer"], None),
        ((seen("pipe-race"), seen("block-race")), ["pipe-race"], '"block-race"'),
        ((seen("pipe-race"), seen("trap"), STOPPED), None, '["pipe-race", "trap"]'),
        ((seen("pipe-race"), STRAY), ["sanitizer"], '"memory"'),
        ((seen("pipe-race"), STOPPED), ["pipe-race"], '"device"'),
        ((seen("local-misaligned"), STOPPED), ["local-misaligned"], None),
        ((seen("hang"), TIMED_OUT), ["hang"], None),
        ((seen("global-out-of-bounds"), STRAY), ["global-out-of-bounds"], None),
        ((seen("global-out-of-bounds"), STRAY), ["memory"], None),
        ((WRONG, seen("copy-drops-bytes", "warning")), ["copy-drops-bytes"], None),
        ((WRONG, seen("copy-drops-bytes", "warning")), ["sanitizer"], '"accuracy"'),
        ((STOPPED,), None, '"device"'),
        ((TIMED_OUT,), None, '"hang"'),
        ((WRONG, LEAK), None, '"leaks"'),
    ],
)
def test_a_symptom_goes_with_its_cause(findings, names, missing):
    excused = tuple((name, "known") for name in names or ())
    case = Case("", "correctness", "", (), (), xfail=None if names else "known", excused=excused)
    attempt = Attempt(findings, misuses=frozenset([STRAY.cause]))

    assert xfails.excuse(case, attempt) == ("" if missing else "known")
    if missing:
        assert advice(xfails.with_unexcused_first(case, attempt)) == missing


def test_a_suite_can_name_each_kind_in_the_sanitizers_manual(cpu):
    manual = (Path(__file__).parents[2] / "docs/sanitizer.md").read_text()
    rows = [line.split("|")[1:-1] for line in manual.splitlines() if re.match(r"\| `[a-z]", line)]
    kinds = {kind: row[-1].strip() for row in rows for kind in re.findall(r"`(.*?)`", row[0])}
    errors = {kind for row in rows if len(row) == 3 for kind in re.findall(r"`(.*?)`", row[0])}
    assert set(SANITIZER_KINDS) == set(kinds)
    assert set(STOPPING_KINDS) == {kind for kind in errors if kinds[kind] != "no"}

    text = ONE + f'xfail = [{{ reason = "x", check = {list(kinds)} }}]'
    assert dict(cpu.cases(cpu.suite("subjects::picky", text))[0].excused).keys() == kinds.keys()
    with pytest.raises(UserError, match="Did you mean 'pipe-race'"):
        cpu.suite("subjects::picky", text.replace("pipe-race", "pipe_race"))
