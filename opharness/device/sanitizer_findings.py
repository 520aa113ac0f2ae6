"""What the simulator saw, as a Finding."""

from opharness.check_table import Check
from opharness.results import Finding, Label
from opharness.simulator import SimFinding


def as_finding(seen: SimFinding) -> Finding:
    if seen.kind == "not-simulated":
        place = f", {'at' if seen.line else 'in'} {seen.place}"
        return Finding(Check.NOT_SIMULATED, "warning", seen.message + place * bool(seen.file))
    block = f", block {seen.block}" * (seen.block >= 0)
    details = [("kernel", f"{seen.file}:{seen.line}, in {seen.kernel}{block}")]
    details += [one for one in ((Label.HINT, seen.hint), ("launch", seen.launch)) if one[1]]
    return Finding(
        Check.SANITIZER,
        "error" if seen.error else "warning",
        f"at {seen.file}:{seen.line}: {seen.message}",
        cause=seen.kind,
        details=tuple(details),
    )
