"""Every check, by the name that suites, case ids, findings and xfails share. Needs no torch."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

# The guard allocator holds freed memory back, which hides leaks and races over freed memory.
Allocator = Literal["guarded", "stock"]


@dataclass(frozen=True)
class CheckSpec:
    # Under opharness.checks, with a function `check(exam)`. Such a check has cases of its own.
    module: str = ""
    # Which cases those are. suite/sweep/all_cases.py makes them.
    cases: Literal[
        "plain",
        "views",
        "aten_rules",
        "racing",
        "neighbours",
        "other_sizes",
        "variants",
        "shapes",
        "captured",
        "traced",
    ] = "plain"
    needs: Literal["aten_reference", "meta_kernel", "schema", "backward", "second_card", ""] = ""
    allocator: Allocator = "guarded"
    replay: Literal["once", "often", "behind_a_backlog"] = "once"  # how the saved script calls
    optional: bool = False  # [checks] can switch it off, though it has no cases of its own
    group: str = ""  # a name that stands for several checks
    symptom: bool = False  # a sanitizer error beside it is its likely cause
    shrinks: bool = True  # its failure is run again at smaller sizes
    saved: bool = True  # and gets a script
    must_be_named: bool = False  # by an xfail, as what it finds is no wrong answer
    faults_the_op: bool = True  # so an xfail can excuse it


class Keyword(str, Enum):
    """A name that is stored in records. One from another release is read as it stands."""

    __str__ = str.__str__

    @classmethod
    def _missing_(cls, value: object) -> "Keyword":
        other = str.__new__(cls, value)
        other._name_ = other._value_ = str(value)
        return other


class Check(Keyword):
    spec: CheckSpec

    def __new__(cls, name: str, spec: CheckSpec | None = None) -> "Check":
        check = str.__new__(cls, name)
        check._value_, check.spec = name, spec or CheckSpec()
        return check

    # With cases of their own, which run in this order.
    ACCURACY = "accuracy", CheckSpec("accuracy", symptom=True)
    LAYOUTS = "layouts", CheckSpec("layouts", "views")
    SEMANTICS = "semantics", CheckSpec("semantics", "aten_rules", "aten_reference")
    REPEATS = "repeats", CheckSpec("repeats", "racing", replay="often", symptom=True)
    ORDER = "order", CheckSpec("order", "neighbours")
    # Ahead of the other checks in its process, so that it meets buffers which have yet to grow.
    GRAPH = (
        "graph",
        CheckSpec("graphs.replay", "captured", allocator="stock", symptom=True, saved=False),
    )
    LEAKS = "leaks", CheckSpec("memory.leaks", allocator="stock", must_be_named=True)
    ASYNCHRONY = (
        "asynchrony",
        CheckSpec(
            "streams.asynchrony", "other_sizes", "", "stock", "behind_a_backlog", symptom=True
        ),
    )
    SECOND_CARD = "second_card", CheckSpec("streams.second_card", "plain", "second_card", "stock")
    META = "meta", CheckSpec("meta", "shapes", "meta_kernel", group="registration")
    GRADIENTS = "gradients", CheckSpec("gradients", "variants", "backward", group="registration")
    COMPILE = (
        "compile",
        CheckSpec("compiling.tracing", "traced", "schema", "stock", shrinks=False, saved=False),
    )

    # Made along with those.
    MEMORY = "memory", CheckSpec(optional=True, symptom=True)
    BIAS = "bias", CheckSpec(optional=True, symptom=True)
    BLOCK_DIM_AGREEMENT = "block_dim_agreement", CheckSpec(optional=True, symptom=True)
    EMPTY = "empty", CheckSpec(optional=True)

    # Made of every call.
    CALL = "call"  # it raised
    SANITIZER = "sanitizer"
    CRASH = "crash"
    DEVICE = "device"
    HANG = "hang", CheckSpec(shrinks=False)
    OUT_OF_MEMORY = "out_of_memory", CheckSpec(shrinks=False)
    BLOCK_DIM = "block_dim", CheckSpec(shrinks=False, saved=False)

    # Warnings, and failures of something other than the op.
    VACUOUS = "vacuous", CheckSpec(faults_the_op=False)
    TIMING = "timing", CheckSpec(faults_the_op=False)
    XFAIL = "xfail", CheckSpec(faults_the_op=False)
    UNKNOWN = "unknown", CheckSpec(faults_the_op=False)
    HARNESS = "harness", CheckSpec(shrinks=False, faults_the_op=False)
    SUITE = "suite", CheckSpec(shrinks=False, saved=False, faults_the_op=False)
    FALLBACK = "fallback", CheckSpec(shrinks=False, saved=False, faults_the_op=False)
    NOT_SIMULATED = "not_simulated", CheckSpec(shrinks=False, saved=False, faults_the_op=False)
    CARD = "card", CheckSpec(shrinks=False, saved=False, faults_the_op=False)


# Their errors are the op's own work. A failing machine can crash or hang, but not cause these.
OF_THE_OP = frozenset(one for one in Check if one.spec.module or one.spec.symptom)
# These are wrong answers, which an xfail need not name. A misuse of memory is not one.
OF_ANSWERS = frozenset(one for one in OF_THE_OP if not one.spec.must_be_named)

# The causes of the sanitizer's findings, as docs/sanitizer.md has them.
STRAY_ACCESS = "global-out-of-bounds"
STOPPING_KINDS = (  # these can end a launch, so that the device reports an error as well
    *(STRAY_ACCESS, "wrong-device", "local-out-of-bounds", "local-misaligned", "ub-overflow"),
    *("no-buffer", "wrong-buffer", "queue-misuse", "hang", "division-by-zero", "trap"),
    *("segfault", "dead-argument"),
    *("matmul-tiling", "matmul-workspace", "matmul-misuse"),
)
SANITIZER_KINDS = (
    *STOPPING_KINDS,
    *("never-written", "pipe-race", "flag-misuse", "event-ids", "block-overlap", "block-race"),
    *("shared-cache-line", "copy-parameters", "sync-workspace", "no-workspace", "cast-mode"),
    *("compare-mode", "repeat-count", "gather-misaligned", "gather-pattern", "matmul-long-rows"),
    *("copy-drops-bytes", "compare-drops", "scratch-in-use", "global-overread"),
    *("overlapping-copies", "undefined-scalar", "use-after-free"),
    *("operand-overlap", "mask-range", "equal-overlap", "possible-block-race"),
    *("unwritten-padding", "missing-barrier"),
    *("tmp-too-small", "tmp-overwritten", "api-parameters", "in-place"),
)


def checks_named(name: str) -> list[Check]:
    return [check for check in Check if name in (check, check.spec.group)]
