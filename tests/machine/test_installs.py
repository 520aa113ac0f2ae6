"""Finding CANN, the chip and a sound torch."""

import sys

import pytest

from opharness import simulator
from opharness.build.folders import build_folder
from opharness.errors import UserError
from opharness.machine.cann import check_cann, find_cann, has_ascend, soc_version
from opharness.machine.target import Target, choose_target
from opharness.machine.torch_install import check_torch

from .fake_installs import A2, A3, forget_ascend, install_cann, install_npu_smi


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    forget_ascend(monkeypatch, tmp_path)


@pytest.mark.parametrize(
    "sign", ["dev/davinci3", "usr/local/Ascend/driver", "usr/local/Ascend/cann", "npu-smi"]
)
def test_any_sign_of_ascend_counts(tmp_path, sign):
    assert not has_ascend(tmp_path)
    (tmp_path / sign).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / sign).touch(0o755)
    assert has_ascend(tmp_path)


def test_a_broken_cann_is_an_error_and_no_reason_to_simulate(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path / "gone"))
    assert choose_target("auto", {}).kind == "npu"
    with pytest.raises(UserError, match="gone is not a whole CANN"):
        check_cann(tmp_path)


def test_the_simulator_is_never_taken_for_cann(tmp_path, monkeypatch):
    for name, value in simulator.environment(simulator.SimSettings()).items():
        monkeypatch.setenv(name, value)
    assert not has_ascend(tmp_path)
    install_cann(tmp_path)
    with pytest.raises(UserError, match="without `opharness sim`"):
        check_cann(tmp_path)


def test_a_cann_that_is_not_set_up_names_its_script(tmp_path):
    home = install_cann(tmp_path)
    assert find_cann(tmp_path) == home
    with pytest.raises(UserError, match=r"source .*/ascend-toolkit/set_env\.sh"):
        check_cann(tmp_path)


@pytest.mark.parametrize(
    ("runtime", "table", "chip"),
    [("Ascend910B1", A2, "Ascend910B1"), (None, A2, "Ascend910B3"), (None, A3, "Ascend910_9382")],
    ids=["runtime", "A2", "A3"],
)
def test_soc_version(tmp_path, runtime, table, chip):
    install_npu_smi(tmp_path, table)
    assert soc_version(install_cann(tmp_path, runtime)) == chip


def test_soc_version_can_be_given(tmp_path, monkeypatch):
    install_npu_smi(tmp_path, "dcmi module initialize failed")
    with pytest.raises(UserError, match="Set SOC_VERSION"):
        soc_version(tmp_path)
    monkeypatch.setenv("SOC_VERSION", "Ascend910B2")
    assert soc_version(tmp_path) == "Ascend910B2"


def test_a_build_for_the_card_uses_make_and_the_cards_chip(tmp_path, monkeypatch):
    home = install_cann(tmp_path)
    install_npu_smi(tmp_path, A3)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(home))
    monkeypatch.setenv("OPHARNESS_CACHE", str(tmp_path / "cache"))
    (tmp_path / "CMakeLists.txt").write_text(
        "project(x NONE)\n"
        'message(FATAL_ERROR "${CMAKE_GENERATOR} ${SOC_VERSION} ${ASCEND_CANN_PACKAGE_PATH}")'
    )
    with pytest.raises(UserError, match=r"Unix Makefiles Ascend910_9382\s+/.*/latest"):
        build_folder(tmp_path, Target("npu"))


@pytest.fixture
def check_installed(tmp_path, monkeypatch):
    """Runs `check_torch` where only packages with these versions can be found."""

    def check(kind, torch, torch_npu, cuda=None):
        for name, version in {"torch": torch, "torch_npu": torch_npu}.items():
            if version:
                (tmp_path / name).mkdir()
                (tmp_path / name / "__init__.py").touch()
                text = f"__version__ = {version!r}\ncuda: Optional[str] = {cuda!r}\n"
                (tmp_path / name / "version.py").write_text(text)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", [str(tmp_path)])
            for name in ("torch", "torch_npu"):
                patch.delitem(sys.modules, name, raising=False)
            return check_torch(Target(kind))

    return check


@pytest.mark.parametrize(
    ("installed", "message"),
    [
        (("sim", None, None), "torch is not installed"),
        (("sim", "2.9.0", "2.9.0", "12.8"), r"(?s)CUDA build.*2\.9\.0\+cpu"),
        (("npu", "2.9.0+cpu", None), r"torch_npu==2\.9\.0"),
        (("npu", "2.9.0+cpu", "2.7.1.post2"), r"needs torch 2\.7\.1"),
        (("cuda", "2.9.0+cpu", None), "no CUDA support"),
        (("sim", None, "2.1.0.post10"), r"^torch_npu 2\.1\.0\.post10 is too old"),
        (("sim", "2.4.0+cpu", None), r"(?s)^torch 2\.4\.0\+cpu is too old.*torch_npu==2\.13"),
        (("npu", "2.5.0+cpu", "2.5.1"), r"(?s)^torch 2\.5\.0\+cpu is too old.*torch==2\.5\.1\+cpu"),
        (("cpu", "2.5.0", None), r"^torch 2\.5\.0 is too old.*pip install 'torch>=2\.5\.1'"),
        (("cuda", "1.13.1+cu117", None, "11.7"), r"^torch 1\.13\.1\+cu117 is too old"),
    ],
)
def test_a_bad_install_is_explained_from_its_files(check_installed, installed, message):
    with pytest.raises(UserError, match=message):
        check_installed(*installed)


@pytest.mark.parametrize("version", ["2.4.0.post4", "2.5.0", "2.5.1rc1", "2.5.1.dev20250320"])
def test_an_old_torch_npu_is_refused_by_name(check_installed, version):
    message = rf"(?s)^torch_npu {version} is too old.* 2\.5\.1 or newer.*'torch_npu==2\.5\.1"
    with pytest.raises(UserError, match=message):
        check_installed("npu", "2.5.1+cpu", version)


@pytest.mark.parametrize(
    ("kind", "torch", "torch_npu"),
    [
        ("sim", "2.5.1+cpu", "2.5.1"),
        ("npu", "2.5.1", "2.5.1.post1"),
        ("npu", "2.5.1", "2.5.1.post1.dev20250619"),
        ("npu", "2.5.1", "2.5.1+git9e105ea"),
        ("npu", "2.6.0+cpu", "2.6.0rc1"),
        ("npu", "2.10.0+cpu", "2.10.0"),
        ("cpu", "2.5.1", "2.1.0"),  # cpu does not load torch_npu
        ("cpu", "2.6.0.dev20241112+cpu", None),
        ("cpu", "unknown", None),
    ],
)
def test_a_supported_install_is_accepted(check_installed, kind, torch, torch_npu):
    assert check_installed(kind, torch, torch_npu).version == torch
