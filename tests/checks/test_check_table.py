"""Suites, ids, findings and xfails name a check in one way."""

import pickle

import pytest

from opharness.check_table import Check
from opharness.errors import UserError
from tests.checks.test_checks import ONE, TWICE

SAME = 'reference = "subjects:same"\n'


def test_a_name_from_another_release_is_kept():
    later = pickle.loads(pickle.dumps(Check("later")))
    assert (later, f"{later}", later in list(Check)) == ("later", "later", False)


def test_a_cases_id_has_its_checks_name_and_a_suite_switches_it_off_by_that(cpu):
    text = 'args = { self = "M N", other = "M N" }\nsweep.dtype = "float32"\n'
    cases = cpu.cases(cpu.suite("aten::mul.Tensor", text), level="smoke")
    own = {check for check in Check if check.spec.module}
    assert {case.check for case in cases} >= own - {Check.META, Check.COMPILE}
    assert all(f"-{case.check}" in case.id for case in cases if case.check != Check.ACCURACY)

    off = "".join(f"checks.{check} = false\n" for check in own - {Check.ACCURACY})
    left = cpu.cases(cpu.suite("aten::mul.Tensor", text + off), level="smoke")
    assert {case.check for case in left} == {Check.ACCURACY}


@pytest.mark.parametrize(
    ("reference", "named", "outcome"),
    [
        (SAME, '"memory"', "xfailed"),
        (SAME, '"bias"', "failed"),
        (SAME, '"layouts"', "failed"),
        (TWICE, '"memory"', "failed"),  # its values are wrong too
        (TWICE, '["memory", "accuracy"]', "xfailed"),
    ],
)
def test_an_xfail_excuses_the_findings_that_it_names(cpu, reference, named, outcome):
    text = f'{ONE}{reference}xfail = [{{ reason = "known", check = {named} }}]'
    suite = cpu.suite("subjects::copies_past_the_end", text)
    assert next(cpu.results(suite, "repeats")).outcome == outcome


def test_an_xfail_can_name_the_cases_of_a_check(cpu):
    text = 'args.x = "N"\nxfail = [{ reason = "known", check = ["empty", "layouts"] }]'
    cases = cpu.cases(cpu.suite("subjects::picky", text))
    known = [case for case in cases if case.xfail]
    assert known == [case for case in cases if "-N0" in case.id or "-layouts" in case.id]
    assert {case.check for case in known} == {"accuracy", "layouts"}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('xfail = [{ reason = "x", check = "sanitiser" }]', "Did you mean 'sanitizer'"),
        ('xfail = [{ reason = "x", check = "harness" }]', "'harness' is not known"),
        ("checks.crash = false", "'crash' is not known"),
    ],
)
def test_a_name_that_cannot_be_meant_is_refused(cpu, line, words):
    with pytest.raises(UserError, match=words):
        cpu.suite("subjects::picky", ONE + line)
