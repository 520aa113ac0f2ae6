"""Which process a case belongs in. Nothing here needs torch."""

from opharness.suite import Case, Suite

# The guard allocator holds freed memory back, which would hide what these look for.
_STOCK_ALLOCATOR = ("asynchrony", "second_card", "leaks")


def needs_guards(suite: Suite, case: Case) -> bool:
    """Whether the case runs on poisoned memory between guard bands."""
    return (
        case.kind == "correctness" and case.focus not in _STOCK_ALLOCATOR and suite.runs("memory")
    )
