import shutil

import pyarrow as pa
import pytest
from support import ROOT

BOTH = {"CUDA_VISIBLE_DEVICES": "0,1"}


def troubles(hr, *arguments, **variables):
    """The findings that are not ok, by check, beside a stand-in for NVML."""
    shutil.copy(ROOT / "build/lib/libstand_in_nvml.so", "libnvidia-ml.so.1")
    result = hr.json("doctor", *arguments, env={"LD_LIBRARY_PATH": str(hr.folder), **BOTH, **variables})
    assert result["ok"] == all(finding["status"] != "fault" for finding in result["findings"])
    assert all(("fix" in finding) == (finding["status"] != "ok") for finding in result["findings"])
    return {finding["check"]: finding for finding in result["findings"] if finding["status"] != "ok"}


def gpu_troubles(hr, **variables):
    found = troubles(hr, **variables)
    assert ("gpu_build" in found) <= (not (ROOT / "build/lib/libheadrace_cuda.so").exists())
    return {check: finding for check, finding in found.items() if check.startswith("gpu") and check != "gpu_build"}


def test_it_names_the_libraries(hr):
    findings = {finding["check"]: finding for finding in hr.json("doctor")["findings"]}
    assert findings["arrow"]["message"] == f"Arrow {pa.cpp_version}"
    assert findings["duckdb"]["status"] == "ok"
    assert str(hr.cache) in findings["cache"]["message"] and not hr.cache.exists()


@pytest.mark.parametrize("visible", ["0,1", "1, 0", "GPU-0,GPU-1-abc"])
def test_sound_gpus(hr, visible):
    assert gpu_troubles(hr, CUDA_VISIBLE_DEVICES=visible) == {}


@pytest.mark.parametrize(
    ("variables", "check", "status", "message", "fix"),
    [
        ({"NVML_CUDA": "11080"}, "gpu_driver", "fault", "supports CUDA 11.8", "Update the driver"),
        ({"NVML_STATUS": "18"}, "gpu_driver", "fault", "different versions", "Restart"),
        ({"NVML_STATUS": "9"}, "gpu_driver", "fault", "not loaded", "modprobe"),
        ({"NVML_STATUS": "17"}, "gpu_container", "fault", "may not use", "--gpus all"),
        ({"NVML_DEVICE_STATUS": "4"}, "gpu_container", "fault", "may not use GPU 1", "--gpus all"),
        ({"NVML_GPUS": "0", "NVIDIA_VISIBLE_DEVICES": "none"}, "gpu_container", "fault", '="none"', "--gpus all"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "gpu_visible", "fault", "hides 2 of 2", "unset"),
        ({"CUDA_VISIBLE_DEVICES": "-1"}, "gpu_visible", "fault", "hides 2 of 2", "unset"),
        ({"CUDA_VISIBLE_DEVICES": "2,0"}, "gpu_visible", "fault", "hides 2 of 2", "unset"),
        ({"CUDA_VISIBLE_DEVICES": "1"}, "gpu_visible", "note", "hides 1 of 2", "unset"),
        ({"NVML_SLICES": "0"}, "gpu_mig", "fault", "has no slice", "nvidia-smi mig"),
        ({"NVML_SLICES": "3"}, "gpu_mig", "note", "3 MIG slices", "CUDA_VISIBLE_DEVICES=MIG-2-abc"),
        ({"NVML_CAPABILITY": "7"}, "gpu", "fault", "capability 7.0", "--device cpu"),
    ],
)
def test_each_gpu_fault_comes_with_its_fix(hr, variables, check, status, message, fix):
    found = gpu_troubles(hr, **variables)
    assert list(found) == [check] and found[check]["status"] == status
    assert message in found[check]["message"] and fix in found[check]["fix"]


def test_a_budget_threads_or_cache_that_the_machine_cannot_give(hr):
    found = troubles(hr, "--memory", "1000TB", "--threads", 1000, "--cache-dir", "libnvidia-ml.so.1/cache")
    assert [found[check]["status"] for check in ("memory", "cores", "cache")] == ["fault", "note", "fault"]
