import json
import re
import subprocess
import sys

import pytest

from opharness.errors import UserError
from opharness.project_root import find_root
from opharness.suite.reading.document import SuiteDocument, json_schema
from opharness.suite.reading.settings import load_settings
from opharness.suite.shapes import parse_form
from opharness.suite.sweep.all_cases import all_cases
from opharness.suite.tolerance import Tolerance
from tests.suite.conftest import ADD, MATMUL, REPOSITORY, sample, sizes

ARGS = '[args]\nx = "M N"\n'
SWEEP = ARGS + "[sweep]\n"
OP = "Tensor x, int k=1, int[]? dims, Generator? generator"

BAD_SUITES = [
    ('referense = "m:f"', "unknown key 'referense'. Did you mean 'reference'?"),
    ('reference = "m.f"', 'such as "m:f"'),
    ('op = "../../x"', "is not an op's name"),
    ("timeout = 0", "timeout: should be greater than 0"),
    ('timeout = "60"', "timeout: should be a valid number"),
    ("args = 3", "args: should be a table"),
    ("load = [“a”]", "plain ASCII punctuation"),
    ("[args\n", "not valid TOML"),
    ("a = " + "[" * 5000, "not valid TOML"),
    ("", "args.x: it is missing"),
    (ARGS + 'xx = "N"', "has no such argument. Did you mean 'x'?"),
    (ARGS + 'reference = "m:f"', "Move it above the first table"),
    (ARGS + "k = [1.5]", "the schema has int k"),
    (ARGS + "k = []", "give a list of values"),
    (ARGS + "dims = [0, 1]", "itself a list"),
    (ARGS + "generator = [1]", "`inputs` function"),
    (ARGS + 'k = ["M * Nn"]', "Did you mean 'N'?"),
    ('[args]\nx = { shap = "N" }', "args.x: unknown key 'shap'. Did you mean 'shape'?"),
    ('[args]\nx = { shape = "N", range = [2, 1] }', "2 is above 1"),
    ('[args]\nx = { shape = "N", optional = true }', "cannot be optional"),
    ('[args]\nx = { shape = "N", unique = true }', "for indices"),
    ('[args]\nx = { shape = "N", index = "N", dtype = "half" }', "integer dtype"),
    ('[args]\nx = "M x N"', "no meaning in a shape"),
    ('[args]\nx = "... N"', '"*S" for any'),
    ('[args]\nx = "S *S"', "both S and *S"),
    ('[args]\nx = "M k"', "both a size and an argument"),
    ('[args]\nx = "M (N"', "brackets"),
    ('[args]\nx = "M -1"\n[sweep]\nM = [1]', "no sizes were found"),
    ("[args]\nx = \"__import__('os').getpid()\"", "is not allowed"),
    ('[args]\nx = "a b c d e f g h i"', "at most 8 dimensions"),
    (SWEEP + 'dtype = ["flaot16"]', "Did you mean 'float16'?"),
    (SWEEP + 'dtypes = ["float16"]', "Did you mean 'dtype'?"),
    (SWEEP + "dtype = []", "sweep.dtype"),
    (SWEEP + "m = [1]", "Did you mean 'M'?"),
    (SWEEP + "k = [1]", "move it to [args]"),
    (SWEEP + "block_dim = [0]", "Use 1 to 65,535"),
    (SWEEP + "block_dim = [true]", "not a blockDim"),
    (SWEEP + "M = [-1]", "sweep.M: -1 is not a size"),
    (SWEEP + "M = { multiple = 16 }", "Did you mean 'multiple_of'?"),
    (SWEEP + "M = { max = 8, multiple_of = 16 }", "no size above 0"),
    (SWEEP + 'M = "N + 1"\nN = "M"', "has a circle"),
    (SWEEP + 'require = ["M < 0"]', "M < 0 does not hold"),
    (SWEEP + 'require = ["k > 5"]', "rule out every case"),
    (SWEEP + "M = [1000000]\nN = [1000000]", "over the limit of 32 GiB"),
    (SWEEP + f"M = {list(range(1, 400))}\nN = {list(range(1, 400))}", "more than 100,000 cases"),
    (SWEEP + "M = { max = 9 }\nN = [1]\nhuge = true", "sweep.huge"),
    (ARGS + "[[case]]\nm = 1", "[[case]] number 1: m: it is neither"),
    (ARGS + "[[benchmark]]\nM = 1e3", "1000.0 is not a size"),
    (ARGS + "[[benchmark]]\nM = 999999999999999999999999\nN = 0", "over the limit"),
    ('[args]\nx = "N/2"\n[[case]]\nN = 3', "N/2 is not a whole number"),
    (ARGS + '[[xfail]]\ndtype = "half"', "reason is missing"),
    (ARGS + "[checks]\nleak = false", "Did you mean 'leaks'?"),
    (ARGS + '[tolerance]\nstandard = "mixd"', "Did you mean 'mixed'?"),
    (ARGS + "[tolerance]\nrtoll = 1", "Did you mean 'rtol'?"),
    (ARGS + "[tolerance]\nhalf = { rtol = -1 }", "tolerance.half: rtol: should be greater"),
    (ARGS + "[tolerance]\nhalf = { atol = inf }", "finite"),
    (ARGS + '[tolerance]\nhalf = "torch"\nfp16 = "exact"', "given twice"),
    (ARGS + "[tolerance.output.3]\nrtol = 1", "has no '3'"),
    (ARGS + "[timing]\nthreshold = 5", "less than 1"),
    (ARGS + '[timing]\nflops = "2*K"', "timing.flops"),
    ("#" * 2**20, "over 1 MiB"),
    ('op = "op"  # 加法'.encode("gbk"), "line 1 is not UTF-8"),
    ('op = "op"'.encode("utf-16"), "Save the file as UTF-8"),
]


@pytest.mark.parametrize(("text", "message"), BAD_SUITES, ids=[one for _, one in BAD_SUITES])
def test_a_bad_suite_names_the_file_and_the_cause(cases_of, text, message):
    with pytest.raises(UserError, match=f"^op.toml: .*{re.escape(message)}"):
        cases_of(OP, text)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("[args]", "[args]  # 输入张量，形状相同"),
        lambda text: text.replace('"float16"', '"fp16"').replace('"bfloat16"', '"BF16"'),
        lambda text: text.replace('"float16"', '"torch.half"').replace('"float32"', '"DT_FLOAT"'),
        lambda text: text.replace('"int32"', '"int32_t", "torch.int32"'),
        lambda text: text.replace('op = "my_add"', 'op = "torch.ops.npu.my_add"'),
    ],
)
def test_a_suite_means_the_same_however_it_was_saved(cases_of, save):
    text = sample("my_add")
    assert cases_of(ADD, save(text), "smoke") == cases_of(ADD, text, "smoke")


@pytest.mark.parametrize(
    "shape", ["*B M 2*K", " *B  M 2 * K", "*B, M, 2*K", "[*B, M, 2*K]", ["*B", "M", "2 * K"]]
)
def test_ways_to_write_a_shape(shape):
    terms = [(term.expression.text, term.starred) for term in parse_form(shape)]
    assert terms == [("B", True), ("M", False), ("2*K", False)]


def test_the_manuals_first_suite(cases_of):
    manual = (REPOSITORY / "docs" / "suites.md").read_text()
    cases = cases_of(MATMUL, re.search(r"```toml\n(.*?)```", manual, re.S)[1])
    assert sizes(cases, "M") == {1, 1024}
    assert max(sizes(cases, "K")) == 4096
    assert {dict(case.arguments)["bias"].dtype for case in cases} == {"float32"}


def test_the_manual_and_the_json_schema_have_every_key():
    manual = (REPOSITORY / "docs" / "suites.md").read_text()
    schema = json.loads(json.dumps(json_schema()))
    assert schema["properties"].keys() == SuiteDocument.model_fields.keys()
    assert {"type": "string"} in schema["properties"]["load"]["anyOf"]
    keys = {key for table in (schema, *schema["$defs"].values()) for key in table["properties"]}
    assert {"multiple_of", "padding", "rtol"} <= keys
    assert [key for key in keys if not re.search(rf"[`\[.]{key}\b|\b{key} =", manual)] == []


def test_the_narrowest_tolerance_wins(suite_of, tmp_path):
    project = '[tool.opharness]\ntimeout = 5\ntolerance = { standard = "mixed", bf16 = "torch" }'
    (tmp_path / "pyproject.toml").write_text(project)
    text = ARGS + '[tolerance]\nfp16 = { rtol = 0.1 }\n[tolerance.output.ids]\nstandard = "exact"'
    suite = suite_of("Tensor x", text, returns=("top", "ids"))
    assert suite.tolerance("float16", 1, "ids") == Tolerance("exact")
    assert suite.tolerance("float16", 0, "top") == Tolerance("auto", 0.1, 0.0)
    assert suite.tolerance("bfloat16", 0, "top") == Tolerance("torch")
    assert suite.tolerance("float32", 0, "top") == Tolerance("mixed")
    assert suite.timeout == 5


def test_block_dim_through_the_schema(suite_of):
    text = f'block_dim_argument = "cores"\n{SWEEP}block_dim = [2, "vector"]'
    suite = suite_of("Tensor x, int cores", text)
    assert (suite.block_dim_argument, suite.block_dims) == ("cores", (2, "vector"))
    assert [name for name, _ in all_cases(suite)[0].arguments] == ["x"]
    with pytest.raises(UserError, match="List its values in"):
        suite_of("Tensor x, int block_dim", ARGS)


def test_settings(tmp_path):
    assert load_settings(tmp_path).suites == tmp_path / "suites"
    text = '\ufeff[tool.opharness]\r\nload = "ops.py"  # 算子\r\nsimulator = { cards = 8 }\r\n'
    (tmp_path / "pyproject.toml").write_bytes(text.encode())
    settings = load_settings(tmp_path)
    assert (settings.load, settings.simulator["cards"]) == (("ops.py",), 8)
    assert find_root(tmp_path / "src" / "kernels") == tmp_path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.opharness]\nnamespace = []", "Did you mean 'namespaces'"),
        ("[tool.opharness]\nsuites = 'Suites'", "'Suites' is no folder"),
        ("[tool.op-harness]", r"Did you mean \[tool.opharness\]"),
        ("[tool.opharness]\nload = [1]", "load: should be a valid string"),
        ("[tool.opharness.simulator]\nclock = 'real'", "Choose from model, wall"),
    ],
)
def test_bad_settings(tmp_path, text, message):
    (tmp_path / "pyproject.toml").write_text(text)
    with pytest.raises(UserError, match=f"pyproject.toml: .*{message}"):
        load_settings(tmp_path)


def test_suites_need_no_torch():
    code = "import sys, opharness.suite; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
