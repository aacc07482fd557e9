from commands import call, reidplus
from scenes import config

from ultralytics_reid_plus import diagnosis


def test_a_healthy_installation(random_osnet):
    output = reidplus("doctor", "--model", random_osnet, "--device", "cpu")
    for expected in ("ultralytics ", "active", "CPUExecutionProvider", "ONNX Runtime on the CPU, FP32, 256x128"):
        assert expected in output
    assert "PROBLEM" not in output


def test_each_problem_comes_with_its_fix(monkeypatch):
    monkeypatch.setenv("REIDPLUS_DISABLE", "1")
    monkeypatch.setattr(diagnosis, "_version", lambda package: "1.0")
    code, output, _ = call("doctor")
    assert code == 1
    assert output.count("PROBLEM") == 3
    for fix in ("Unset the environment variable REIDPLUS_DISABLE", "Uninstall both", "set 'model:'"):
        assert fix in output
    assert "Did you mean 'max_age'" in call("doctor", "--tracker", config(maxage=1))[1]
    assert "there is no" in call("doctor", "--model", "nowhere.pt")[1]


def test_on_a_mac_a_clash_of_openmp_libraries_is_named(monkeypatch):
    monkeypatch.setattr(diagnosis.platform, "system", lambda: "Darwin")
    assert "work together" in reidplus("doctor", "--model", "colour")
    monkeypatch.setattr(diagnosis, "BOTH_OPENMPS", "raise SystemExit(134)")
    code, output, _ = call("doctor", "--model", "colour")
    assert code == 1
    assert "each bring a libomp" in output
