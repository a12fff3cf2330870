"""The checks of the code's structure fail where they should. `make lint` runs them on the code itself."""

import subprocess
import sys

from support import ROOT


def faults_in(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    done = subprocess.run([sys.executable, ROOT / "scripts/check_includes.py", root], capture_output=True, text=True)
    assert done.returncode == (1 if done.stderr else 0)
    return done.stderr.splitlines()


def test_an_include_outside_the_graph_is_caught(tmp_path):
    includes = ["base/hash.h", "io/probe.h", "kernels/kernels.h"]
    text = "".join(f'#include "{header}"\n' for header in includes) + "#include <arrow/api.h>\n"
    faults = faults_in(tmp_path, {"src/store/a.cc": text})
    assert [fault.split()[-1] for fault in faults] == ["io/probe.h", "kernels/kernels.h", "arrow/api.h"]


def test_a_learner_is_named_only_in_its_folder_the_registry_and_the_migration(tmp_path):
    uses = '// The ridge learner.\nif (name == "ridge") make_ridge_trainer(kRidge);\nsay("a ridge model"); bridge();\n'
    allowed = ["src/learners/ridge/a.cc", "src/learners/registry.cc", "src/migration/a.cc"]
    assert faults_in(tmp_path, dict.fromkeys(allowed, uses)) == []
    faults = faults_in(tmp_path, {"src/learners/lasso/a.cc": uses, "src/report/a.cc": uses})
    assert [fault.split()[:2] for fault in faults] == [
        [f"src/{folder}/a.cc:2:", token]
        for folder in ("learners/lasso", "report")
        for token in ('"ridge"', "make_ridge_trainer", "kRidge")
    ]


def test_a_learners_name_is_found_in_any_spelling_and_in_an_option(tmp_path):
    text = 'class KNearestModel;\nauto hint = "Pass [--model knearest] instead.";\n'
    files = {"src/learners/knearest/a.cc": "", "src/learners/auto/a.cc": "", "src/report/a.cc": text}
    assert [fault.split()[0] for fault in faults_in(tmp_path, files)] == ["src/report/a.cc:1:", "src/report/a.cc:2:"]


def test_what_only_linux_has_stays_in_one_folder(tmp_path):
    text = '#include <sys/epoll.h>\nint file = memfd_create("/proc/self", 0);\nauto name = "accept4";\n'
    faults = faults_in(tmp_path, {"src/runtime/os/a.cc": text, "src/store/a.cc": text})
    assert [fault.split()[-1] for fault in faults] == ["<sys/epoll.h>", "memfd_create", '"/proc/']
