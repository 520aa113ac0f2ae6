import pytest

from opharness.errors import UserError
from opharness.profiling.kernel_details import CardKernel, read_kernel_details

HEADER = (
    "Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us),Block Dim,Mix Block Dim,"
    "Input Shapes,aic_mac_ratio,aic_mte2_ratio,aic_fixpipe_ratio,aic_icache_miss_rate,"
    "aiv_vec_ratio,aiv_scalar_ratio,aiv_mte2_ratio,aiv_mte3_ratio"
)
ABSENT = ",".join(["N/A"] * 8)


def row(name, core, us, blocks, ratios, kind="Op"):
    return (
        f'1,{name},{kind},{core},"1700000000000001.250\t","{us}\t",{blocks},0,"""8,2;8""",{ratios}'
    )


def read(tmp_path, *rows, header=HEADER, calls=1, encoding="utf-8"):
    path = tmp_path / "kernel_details.csv"
    path.write_text("\r\n".join([header, *rows, ""]), encoding=encoding)
    return read_kernel_details(path, calls)


@pytest.mark.parametrize("blocks", ["Block Dim", "Block Num"])
def test_launches_are_summed_for_a_call_and_pipes_weighed_by_time(tmp_path, blocks):
    short = row("加", "AI_VECTOR_CORE", 10, 40, "0,0,0,0,0.5,0,1,0.25")
    long = row("加", "AI_VECTOR_CORE", 30, 40, "0,0,0,0,0.25,0,0.5,0.25")
    header = HEADER.replace("Block Dim", blocks)

    kernels = read(tmp_path, short, long, short, long, header=header, calls=2, encoding="utf-8-sig")

    pipes = {"V": 0.3125, "S": 0, "MTE2": 0.625, "MTE3": 0.25}
    assert kernels == [CardKernel("加", "AI_VECTOR_CORE", 2, 40, 40, pipes)]


def test_only_a_mixed_kernel_names_its_cube_pipes_so(tmp_path):
    mixed, cube, vector_side = read(
        tmp_path,
        row("matmul", "AI_CORE", 8, 20, "0.75,0.5,0.25,0.01,0,0,0,0"),
        row("attention", "MIX_AIC", 16, 20, "0.75,0.5,0.25,0.01,0.5,0.25,0.125,0"),
        row("reduce", "MIX_AIV", 4, 40, "0,0,0,0,0.5,0.25,0.125,0"),
    )
    assert cube.pipes == {"M": 0.75, "MTE2": 0.5, "FIX": 0.25}
    assert vector_side.pipes == {"V": 0.5, "S": 0.25, "MTE2": 0.125, "MTE3": 0}
    assert mixed.pipes == vector_side.pipes | {"cube M": 0.75, "cube MTE2": 0.5, "cube FIX": 0.25}


def test_collectives_and_the_ai_cpu_have_a_time_and_no_pipes(tmp_path):
    kernels = read(
        tmp_path,
        row("hcom_allReduce__7_0", "HCCL", 100, 0, ABSENT, "hcom_allReduce_"),
        row("hcom_allReduce__7_1", "HCCL", 120, "N/A", ABSENT, "hcom_allReduce_"),
        row("sort", "AI_CPU", 50, 1, ABSENT),
        calls=2,
    )
    assert kernels == [
        CardKernel("hcom_allReduce_", "HCCL", 1, None, 110, {}),
        CardKernel("sort", "AI_CPU", 0.5, 1, 25, {}),
    ]


def test_a_launch_with_no_counters_does_not_dilute_the_others(tmp_path):
    [kernel] = read(
        tmp_path,
        row("add", "AI_VECTOR_CORE", 10, 8, "0,0,0,0,0.5,0,0,0"),
        row("add", "AI_VECTOR_CORE", 10, 8, ABSENT),
        row("add", "AI_VECTOR_CORE", "N/A", 8, ABSENT),
    )
    assert (kernel.launches, kernel.time_us, kernel.pipes["V"]) == (3, 20, 0.5)


def test_each_block_dim_of_a_kernel_counts_apart(tmp_path):
    kernels = read(tmp_path, *(row("add", "AI_CORE", 80 / n, n, ABSENT) for n in (8, 1)))
    assert [(one.blocks, one.time_us) for one in kernels] == [(1, 80), (8, 10)]


def test_canns_own_headings_and_a_chip_with_one_kind_of_core(tmp_path):
    header = "Op Name,Task Type,Task Duration(us),mac_ratio,vec_ratio,mte1_ratio,vec_fp16_ratio"
    kernels = read(tmp_path, "conv,AI_CORE,4,0.5,0.25,0.125,0.9", header=header)
    assert kernels == [
        CardKernel("conv", "AI_CORE", 1, None, 4, {"M": 0.5, "V": 0.25, "MTE1": 0.125})
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "has no column 'Name' or"),
        (b"Name,Duration(us)\nadd,1", "has no column 'Accelerator Core'"),
        (HEADER.encode("utf-16"), "cannot be read as a CSV file in UTF-8"),
        (HEADER, "has no kernel with a time. Check that"),
        (f'{HEADER}\n1,add,Add,AI_CORE,"170', "cannot be read as a CSV"),
        (f"{HEADER}\n1,add,Add", "row 2: has 3 cells under 17 headings"),
        (f"{HEADER}\n{row('add', 'AI_CORE', '1,5', 8, ABSENT)}", "row 2: Duration(us) is '1,5'"),
        (f"{HEADER}\n{row('add', 'AI_CORE', 1, 'inf', ABSENT)}", "row 2: Block Dim is 'inf'"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_cause_and_a_mend(tmp_path, content, cause):
    path = tmp_path / "kernel_details.csv"
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(UserError, match=r"Profile again|Check that") as raised:
        read_kernel_details(path, 1)
    assert str(raised.value).startswith(f"{path}: ")
    assert cause in str(raised.value)
