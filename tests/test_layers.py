"""The check that keeps includes within the layers, and test hooks out of the library."""

import shutil
import subprocess
import sys

import pytest
from launch import ROOT, program, rowgemm

pytestmark = pytest.mark.tooling


@pytest.mark.parametrize(
    ("file", "header", "said"),
    [
        ("dist/matrix/fetch.c", '"dist/multiply/run.h"', "may not include dist/multiply/run.h"),
        ("cli/main.c", "<core/status.h>", "may not include core/status.h"),
        ("io/read.c", '"../api/handles.h"', "may not include ../api/handles.h"),
        ("core/status.c", '"rowgemm.h"', "may not include rowgemm.h"),
        ("dist/multiply/local.c", '"dist/multiply/range.h"', "include each other"),
        ("dist/stray.c", '"core/status.h"', "in no layer"),
    ],
)
def test_a_wrong_include_fails(tmp_path, file, header, said):
    source = shutil.copytree(ROOT / "src", tmp_path / "src")
    command = [sys.executable, ROOT / "mk/layers.py", source]
    subprocess.run(command, check=True)
    with (source / file).open("a") as text:
        text.write(f"#include {header}\n")
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert said in done.stderr


def test_the_library_has_no_test_hooks():
    mesh = "gen:poisson2d,n=4"
    rowgemm("multiply", mesh, mesh, "--backend=cpu", env={"ROWGEMM_TEST": "fail_allocation=1"})
    assert b"injected" not in program("librowgemm.so").read_bytes()
