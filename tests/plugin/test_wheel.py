import subprocess
import sys
import zipfile

from tests.plugin.conftest import ROOT


def test_the_wheel_is_pure_and_runs_the_samples_away_from_the_checkout(
    project, tmp_path, monkeypatch
):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    [wheel] = tmp_path.glob("*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    [metadata] = (tmp_path / "site").glob("*.dist-info/METADATA")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.delenv("PYTEST_ADDOPTS")  # so that the report uses all that the wheel must hold
    project.write("conftest.py", "import opharness\nassert '/site/' in opharness.__file__\n")

    subprocess.run([sys.executable, "-m", "opharness", "init", "--sample"], check=True)
    run = project.check("-k", "bd8", device="sim")

    assert run.ret == 0
    assert {one["op"] for one in project.results()} == {"npu::my_add", "npu::my_matmul_leakyrelu"}
    assert "Requires-Dist: torch" not in metadata.read_text()
