import re
from pathlib import Path

import pytest

from opharness.ops.schema import OpInfo, Parameter
from opharness.suite.reading.binding import bind, read_suite
from opharness.suite.reading.settings import load_settings
from opharness.suite.sweep.all_cases import all_cases

REPOSITORY = Path(__file__).parents[2]
ADD = "Tensor x, Tensor y"
MATMUL = "Tensor x, Tensor y, Tensor bias"


def op_info(parameters, returns=("",)):
    """An OpInfo from "Tensor! x, int k=1", so that these tests need no torch."""
    found = []
    for text in parameters.split(", "):
        spelled, name, default = re.fullmatch(r"(\S+) (\w+)(?:=(\S+))?", text).groups()
        kind = "tensor_list" if "[]" in spelled else "tensor"
        found.append(
            Parameter(
                name,
                kind if spelled.startswith("Tensor") else "other",
                spelled.replace("!", ""),
                optional=spelled.endswith("?"),
                mutated="!" in spelled,
                has_default=default is not None,
                default=default and (float if "." in default else int)(default),
            )
        )
    schema = f"npu::op({parameters}) -> Tensor"
    return OpInfo("npu::op", schema, tuple(found), returns, has_meta=True, has_backward=True)


def bound(folder, parameters, text, **options):
    path = folder / "op.toml"
    if isinstance(text, str):
        text = (text if re.search("^op = ", text, re.M) else f'op = "op"\n{text}').encode()
    path.write_bytes(text)
    file = read_suite(path, folder, load_settings(folder))
    return bind(file, op_info(parameters, **options))


@pytest.fixture
def suite_of(tmp_path):
    return lambda parameters, text, **options: bound(tmp_path, parameters, text, **options)


@pytest.fixture
def cases_of(suite_of):
    return lambda parameters, text, level="default": all_cases(suite_of(parameters, text), level)


def sample(name):
    return (REPOSITORY / "suites" / f"{name}.toml").read_text()


def sizes(cases, name):
    return {dict(case.sizes)[name] for case in cases}


def values(cases, name):
    return {dict(case.arguments)[name] for case in cases}


def declared(cases):
    return [case for case in cases if not case.probe and case.kind == "correctness"]
