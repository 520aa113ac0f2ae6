import math
import pickle
import re
from itertools import combinations, groupby, product

import pytest

from opharness.suite import DtypeValue
from opharness.suite.description import describe, elements
from opharness.suite.sweep.all_cases import all_cases
from opharness.suite.sweep.pairwise import each_pair
from opharness.suite.sweep.smaller_cases import smaller
from tests.suite.conftest import ADD, MATMUL, declared, sample, sizes, values

HALF = '[sweep]\ndtype = ["float16"]\n'
ROWS = f'[args]\nx = "M N"\n{HALF}'
FLAT = f'[args]\nx = "*S"\ny = "*S"\n{HALF}'


def test_the_samples_get_a_sweep_of_the_promised_size(cases_of):
    def total(level):
        pairs = ((ADD, "my_add"), (MATMUL, "my_matmul_leakyrelu"))
        return {case.id for op, name in pairs for case in cases_of(op, sample(name), level)}

    smoke, default, full = map(total, ("smoke", "default", "full"))
    assert "float16-1000-bd8" in default
    assert 500 <= len(default) <= 700
    assert 0.15 < len(smoke) / len(default) < 0.35
    assert smoke < default < full


def test_cases_come_in_the_order_that_the_runner_relies_on(cases_of):
    cases = cases_of(MATMUL, sample("my_matmul_leakyrelu"))
    first = cases[0]
    assert (first.check, first.pattern, first.probe) == ("accuracy", "normal", False)
    assert 1000 < elements(first) < 100_000
    for key in (
        lambda case: (case.kind, case.check),
        lambda case: (case.kind, case.check, case.pattern, case.arguments),
    ):
        runs = [value for value, _ in groupby(cases, key)]
        assert len(runs) == len(set(runs))
    assert cases[-1].kind == "benchmark"


@pytest.mark.parametrize(("dtype", "item"), [("int8", 1), ("float16", 2), ("float32", 4)])
def test_widths_lie_on_both_sides_of_each_boundary(cases_of, dtype, item):
    cases = cases_of("Tensor x", ROWS.replace("float16", dtype))
    widths = sizes([case for case in cases if dict(case.sizes)["M"] > 1], "N")
    for boundary in (32 // item, 256 // item, 16):
        assert {boundary - 1, boundary, boundary + 1} <= widths
    assert {0, 1, 192 * 1024 // item + 1, 65_535, 65_537} <= widths
    assert {0, 1, 19, 21, 25, 40, 41, 48, 49, 257, 65_537} <= sizes(cases, "M")
    assert 2**21 < max(map(elements, cases)) <= 2**22


@pytest.mark.parametrize("shape", ["*S", "*B H", "M N", "B M N"])
def test_every_way_to_write_a_row_op_reaches_the_known_faults(cases_of, shape):
    cases = declared(cases_of("Tensor x", f'[args]\nx = "{shape}"\n{HALF}'))
    grids = {
        (math.prod(spec.shape[:-1]), spec.shape[-1], case.pattern)
        for case in cases
        for _, spec in case.arguments
    }
    assert any(rows > 1 and width % 16 and width < 16 for rows, width, _ in grids)
    assert any(rows > 1 and width == 33 for rows, width, _ in grids)
    assert any(rows > 1 and width > 98_304 for rows, width, _ in grids)
    assert any(rows > 65_535 for rows, _, _ in grids)
    assert any(rows * width > 2**21 for rows, width, _ in grids)
    assert any(width >= 2048 and pattern == "large" for _, width, pattern in grids)


def test_each_size_of_a_matmul_is_big_in_turn_within_a_budget(cases_of):
    cases = cases_of(MATMUL, f'[args]\nx = "M K"\ny = "K N"\nbias = "N"\n{HALF}')
    assert all(65_537 in sizes(cases, name) for name in "MKN")
    assert max(math.prod(dict(case.sizes).values()) for case in declared(cases)) <= 2**24


def test_attention_keeps_its_sequence_short(cases_of):
    text = "[args]\n" + "".join(f'{name} = "S D"\n' for name in "qkv") + HALF
    assert 1000 <= max(sizes(cases_of("Tensor q, Tensor k, Tensor v", text), "S")) <= 4099 * 2


def test_listed_sizes_are_the_only_ones_and_all_their_pairs_run(cases_of):
    cases = cases_of("Tensor x", ROWS + "M = [1, 7, 1024]\nN = [16, 5000]")
    assert {tuple(dict(case.sizes).values()) for case in cases} == set(
        product([1, 7, 1024], [16, 5000])
    )


def test_listed_shapes_meet_every_block_dim(cases_of):
    cases = cases_of(ADD, FLAT + "S = [[8, 2048], [3], [2, 3, 4]]\nblock_dim = [1, 8]")
    found = {(dict(case.sizes)["S"], case.block_dim) for case in cases if case.kind != "benchmark"}
    assert found == set(product([(8, 2048), (3,), (2, 3, 4)], [1, 8]))


def test_limits_hold_and_their_ends_are_tried(cases_of):
    found = sizes(
        cases_of("Tensor x", ROWS + "N = { min = 20, max = 4100, multiple_of = 16 }"), "N"
    )
    assert (min(found), max(found)) == (32, 4096)
    assert {112, 128, 144} <= found
    assert not any(size % 16 for size in found)


def test_ranks_and_max_elements(cases_of):
    cases = cases_of(ADD, FLAT + "S = { rank = [1, 3] }\nmax_elements = 5000")
    assert {len(shape) for shape in sizes(cases, "S")} == {1, 3}
    assert 2500 < max(map(elements, cases)) <= 5000


def test_computed_sizes_and_conditions(cases_of):
    text = f"""[args]\nx = "T W"\ny = "T D/2"\nk = ["K"]\n{HALF}
        W = "heads * D"
        heads = [1, 8]
        require = ["K <= W", "T % 3 == 0"]"""
    cases = declared(cases_of("Tensor x, Tensor y, int k", text))
    assert len(cases) > 50
    for case in cases:
        size, argument = dict(case.sizes), dict(case.arguments)
        assert argument["x"].shape == (size["T"], size["heads"] * size["D"])
        assert argument["y"].shape[1] * 2 == size["D"]
        assert argument["k"] == size["K"] <= size["W"]
        assert size["T"] % 3 == 0


def test_unique_indices_always_fit_their_range(cases_of):
    text = f"""[args]\ncache = "P 16 D"
        slots = {{ shape = "T", index = "P*16", unique = true, padding = -1 }}\n{HALF}"""
    cases = cases_of("Tensor! cache, Tensor slots", text)
    assert max(sizes(cases, "T")) > 65_535
    for case in cases:
        slots, pages = dict(case.arguments)["slots"], dict(case.sizes)["P"]
        assert (slots.dtype, slots.bounds, slots.padding) == ("int64", (0, pages * 16 - 1), -1)
        assert slots.shape[0] <= pages * 16
    assert not any(case.variation.kind == "expanded" for case in cases if case.variation)


def test_scalars_optionals_and_lists_are_covered_in_pairs(cases_of):
    text = f"""[args]\nxs = {{ shape = "M N", count = [1, 4] }}
        bias = {{ shape = "N", optional = true }}
        dims = [[0], [0, 1]]
        out = ["dtype", "fp32", "None"]\n{HALF}"""
    op = "Tensor[] xs, Tensor? bias, int[] dims, ScalarType? out, float alpha=1.0"
    rows = {
        (len(a["xs"].items), a["bias"] is None, a["dims"], a["out"], a["alpha"])
        for a in (dict(case.arguments) for case in cases_of(op, text))
    }
    outs = [DtypeValue("float16"), DtypeValue("float32"), None]
    columns = [[1, 4], [True, False], [(0,), (0, 1)], outs, [1.0]]
    for i, j in combinations(range(5), 2):
        assert {(row[i], row[j]) for row in rows} == set(product(columns[i], columns[j]))


@pytest.mark.parametrize("lengths", [(2, 2, 2, 2, 2), (5, 5, 5), (40, 2, 3), (3, 1, 7, 4)])
def test_each_pair(lengths):
    rows = each_pair([range(length) for length in lengths])
    assert rows[0] == (0,) * len(lengths)
    for i, j in combinations(range(len(lengths)), 2):
        assert len({(row[i], row[j]) for row in rows}) == lengths[i] * lengths[j]


def test_a_dim_meets_only_ranks_that_have_it(cases_of):
    cases = cases_of("Tensor x, int dim", f'[args]\nx = "*S"\ndim = [0, 2]\n{HALF}')
    assert values(cases, "dim") == {0, 2}
    assert all(dict(case.arguments)["dim"] < len(dict(case.sizes)["S"]) for case in cases)


def test_what_is_not_declared_is_a_probe(cases_of):
    def kinds(text):
        probes = [case for case in cases_of("Tensor x", text) if case.probe]
        return {
            c.variation.kind if c.variation else c.pattern if elements(c) else "empty"
            for c in probes
        }

    views = {"transposed", "sliced", "padded", "offset", "expanded"}
    assert kinds(ROWS) == views | {"nonfinite", "empty"}
    more = 'layouts = "sliced"\nvalues = ["nonfinite"]\nM = { min = 0 }\nN = { min = 1 }'
    assert kinds(ROWS + more) == views - {"sliced"}
    assert all(case.probe for case in cases_of("Tensor x", '[args]\nx = "M N"'))


def test_layout_probes_change_one_argument(cases_of):
    cases = [case for case in cases_of(ADD, FLAT) if case.check == "layouts"]
    layouts = {tuple(spec.layout for _, spec in case.arguments) for case in cases}
    assert len(layouts) == 10
    assert all(pair.count("contiguous") == 1 for pair in layouts)


def test_semantics_are_probed_only_against_aten(cases_of):
    def probes(reference):
        cases = cases_of(ADD, f'reference = "{reference}"\n{FLAT}')
        return values([case for case in cases if case.check == "semantics"], "y")

    assert not probes("module:add")
    found = {(spec.shape, spec.dtype) for spec in probes("aten::add")}
    assert found >= {
        ((), "float16"),
        ((192,), "float16"),
        ((64, 1), "float16"),
        ((64, 192), "float32"),
    }


def test_neighbours_differ_in_one_respect(cases_of):
    text = '[args]\nx = "M N"\nk = [1, 2]\n[sweep]\ndtype = ["fp16", "fp32"]\nblock_dim = [1, 8]'
    case = next(case for case in cases_of("Tensor x, int k", text) if case.check == "order")

    def facts(one):
        return dict(one.sizes) | {"k": one.choices, "dtype": one.dtype, "blocks": one.block_dim}

    changes = {
        " ".join(key for key, value in facts(other).items() if value != facts(case)[key])
        for other in case.neighbours
    }
    assert changes == {"M", "N", "M N", "k", "dtype", "blocks"}


def test_checks_can_be_switched_off(cases_of):
    text = FLAT + "[checks]\nregistration = false\nlayouts = false\nempty = false"
    cases = cases_of(ADD, f'reference = "m:f"\n{text}')
    focuses = {"accuracy", "repeats", "order", "leaks", "asynchrony", "second_card", "graph"}
    assert {case.check for case in cases} == focuses
    assert all(map(elements, cases))


def test_offsets_past_int32_are_opt_in(cases_of):
    assert max(map(elements, cases_of(ADD, FLAT, "full"))) < 2**23
    assert 2**31 < max(map(elements, cases_of(ADD, FLAT + "huge = true"))) < 2**31 * 1.01


def test_known_failures(cases_of):
    text = ROWS + 'block_dim = [1, 8]\n[[xfail]]\nreason = "tail"\nblock_dim = 8\nwhen = "N % 16"'
    for case in cases_of("Tensor x", text):
        known = case.block_dim == 8 and dict(case.sizes)["N"] % 16
        assert case.xfail == ("tail" if known else None)


@pytest.mark.parametrize("listed", ["", "[[benchmark]]\nM = 4\nN = 64\nblock_dim = [1, 8]"])
@pytest.mark.parametrize(
    ("argument", "own"),
    [
        ("", {None}),
        (", int block_dim=4", {None}),
        (", int? block_dim", {None}),
        (", int block_dim", set()),
    ],
)
def test_the_ops_own_block_dim_is_timed_if_it_has_one(cases_of, argument, own, listed):
    cases = cases_of(f"Tensor x{argument}", f"{ROWS}block_dim = [1, 8]\n{listed}", "smoke")
    assert {one.block_dim for one in cases if one.kind == "benchmark"} == {1, 8} | own
    assert {one.block_dim for one in cases if one.kind == "correctness"} == {1, 8}


def test_exact_cases_and_benchmarks(cases_of):
    text = f"""[args]\nx = "M N"\nk = [1, 2]\n{HALF}block_dim = [1, "cube"]\nM = [4]
        [[case]]\nM = 77\nN = 5\nblock_dim = 3
        [[benchmark]]\nN = [64, 128]\ndtype = "bf16" """
    cases = cases_of("Tensor x, int k", text, "smoke")
    assert {c.id for c in cases if "M77" in c.id} == {f"float16-M77-N5-k{k}-bd3" for k in (1, 2)}
    assert [case.id[:-5] for case in cases if case.kind == "benchmark"] == [
        f"bench-bfloat16-M4-N{n}-k1{blocks}"
        for n in (64, 128)
        for blocks in ("", "-bd1", "-bdcube")
    ]


def test_editing_a_suite_moves_no_id(cases_of):
    op, timed = "Tensor x, float alpha=1.0", "\n[[benchmark]]\nM = 8\nN = 64"
    before = {case.id: case for case in cases_of(op, ROWS + timed)}
    edited = '[args]\nx = "M N"\nalpha = [1.0, 0.5]\n[sweep]\ndtype = ["fp32", "half"]\n'
    after = {c.id: c for c in cases_of(op, f"{edited}[[benchmark]]\nM = 1\nN = 1{timed}", "full")}
    kept = before.keys() & after.keys()
    assert "bench-float16-M8-N64-spvk" in kept  # users' histories are filed under this
    assert len(kept) > len(before) / 2
    assert all(before[name].arguments == after[name].arguments for name in kept)


@pytest.mark.parametrize(
    "change",
    [
        ('"M N"', '"N M"'),
        ('"M N"', '"M 2*N"'),
        ('"M N"', '{ shape = "M N", dtype = "int8" }'),
        ("[sweep]", '[timing]\ncache = "warm"\n[sweep]'),
    ],
)
def test_a_benchmarks_id_changes_with_what_is_timed(cases_of, change):
    text = ROWS + "[[benchmark]]\nM = 8\nN = 64"
    assert cases_of("Tensor x", text)[-1].id != cases_of("Tensor x", text.replace(*change))[-1].id


def test_ids_are_safe_whatever_the_values(cases_of):
    modes = '["a b", "a_b", "../../x", "$(rm)", "中文", "", "%s"]' % ("long" * 100)
    cases = cases_of("Tensor x, str mode", f'[args]\nx = "N"\nmode = {modes}\n{HALF}')
    assert len(values(cases, "mode")) == 7
    assert all(re.fullmatch(r"[\w.-]{1,100}", c.id, re.ASCII) and ".." not in c.id for c in cases)


def test_shrinking_ends_at_the_smallest_failing_case(suite_of):
    suite = suite_of(ADD, sample("my_add"))
    case = next(case for case in all_cases(suite) if case.id == "float16-129x385-bd8")

    def shrunk(case, fails):
        while simpler := next(filter(fails, smaller(suite, case)), None):
            case = simpler
        return describe(suite, case)

    assert shrunk(case, lambda one: elements(one) % 16) == "float16, S=(1,), block_dim=1"
    assert shrunk(case, lambda one: elements(one) > 500) == "float16, S=(501,), block_dim=1"


def test_wording_and_pickling(suite_of):
    text = f'[args]\nx = "M N"\nalpha = [0.5]\n{HALF}M = [2]\nN = [16]\n[timing]\nflops = "2*M*N"'
    suite = pickle.loads(pickle.dumps(suite_of("Tensor x, float alpha=1.0", text)))
    case = next(case for case in all_cases(suite) if case.id.endswith("x_sliced"))
    assert describe(suite, case) == "float16, M=2, N=16, alpha=0.5, x sliced"
    assert suite.flops(case) == 64
