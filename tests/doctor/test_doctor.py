import os

import pytest

from opharness import cli
from opharness.doctor import machine_checks
from opharness.machine.target import Target
from tests.machine.fake_installs import A2, forget_ascend, install_cann, install_npu_smi


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    forget_ascend(monkeypatch, tmp_path)


def doctor(capsys, *options):
    status = cli.main(["doctor", "--device", "sim", *options])
    return status, " ".join(capsys.readouterr().out.split())


def examine_card_machine(system):
    return {one.subject: one for one in machine_checks.examine(Target("npu"), system)}


def test_a_sound_machine_is_ready(capsys, monkeypatch):
    # With a PATH of its own, it would share no object with the other builds of the samples.
    monkeypatch.setenv("PATH", os.environ["PATH"].partition(":")[2])
    monkeypatch.setenv("OPHARNESS_TOKEN", "secret")
    status, report = doctor(capsys)
    assert status == 0, report
    for line in ("ok card 0 simulated Ascend910B4", "ok card 1", "ok samples my_add and", "Ready"):
        assert line in report
    assert "secret" not in report


def test_a_dead_card_is_named_and_the_others_are_still_tried(capsys, dead_cards):
    dead_cards.write_text("0")
    status, report = doctor(capsys, "--no-samples")
    assert status == 1
    for line in ("failed card 0", "out of ASCEND_RT_VISIBLE_DEVICES", "ok card 1"):
        assert line in report


def test_a_setting_that_opens_no_card_is_not_blamed_on_the_cards(capsys, monkeypatch):
    monkeypatch.setenv("TASK_QUEUE_ENABLE", "7")
    status, report = doctor(capsys, "--no-samples")
    assert status == 1
    assert "could not be opened" in report and "TASK_QUEUE_ENABLE should be" in report
    assert "failed card 0" not in report and "ASCEND_RT_VISIBLE_DEVICES" not in report


def test_no_card_is_opened_without_a_compiler(capsys, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    status, report = doctor(capsys)
    assert status == 1
    assert "failed compiler CXX names no-such-compiler" in report
    assert "skipped cards" in report


def test_a_bad_list_of_cards_is_explained(capsys, monkeypatch):
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "1,0")
    status, report = doctor(capsys)
    assert status == 1
    assert "failed cards ASCEND_RT_VISIBLE_DEVICES='1,0'" in report


def test_each_missing_layer_of_a_card_machine_has_its_mend(tmp_path):
    found = examine_card_machine(tmp_path)
    assert (found["driver"].status, found["CANN"].status) == ("failed", "failed")
    assert "Install the Ascend driver" in found["driver"].detail
    assert "set_env.sh" in found["CANN"].detail


def test_a_card_machine_is_described(tmp_path, monkeypatch):
    home = install_cann(tmp_path)
    install_npu_smi(tmp_path, A2)
    for name, text in {
        "dev/davinci4": "",
        "usr/local/Ascend/driver/version.info": "Version=25.2",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(home))
    monkeypatch.setenv("ASCEND_OPP_PATH", str(home / "opp"))
    found = examine_card_machine(tmp_path)
    assert found["driver"].detail == "25.2, with davinci4"
    assert found["CANN"].detail == f"8.2.0.0.201 in {home}, building for Ascend910B3"
    assert found["npu-smi"].status == "warning"
    assert "NPU 5 chip 0 reports Alarm" in found["npu-smi"].detail
