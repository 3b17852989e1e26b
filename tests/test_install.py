"""From a tarball and from a clone, an installation works after its sources are gone."""

import json
import os
import shutil
import sys

import pytest
from tooling import MATRIX, MATRIX_SQUARED_NNZ, ROOT, run

pytestmark = [
    pytest.mark.tooling,
    pytest.mark.skipif(
        not ((ROOT / ".git").exists() and shutil.which("git")), reason="needs a git checkout"
    ),
]


def unpack_tarball(folder):
    run("make", "dist", f"BUILD={folder}/dist", cwd=ROOT)
    (tarball,) = (folder / "dist").glob("rowgemm-*.tar.gz")
    run("tar", "xf", tarball, cwd=folder)
    return folder / tarball.name.removesuffix(".tar.gz")


def clone(folder):
    run("git", "clone", "--quiet", ROOT, "clone", cwd=folder)
    return folder / "clone"


def exported(*nm_arguments, cwd):
    lines = run("nm", "--defined-only", "--extern-only", *nm_arguments, cwd=cwd).splitlines()
    return {line.split()[2] for line in lines if len(line.split()) == 3}


def check_example(prefix, folder):
    env = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    source = prefix / "share/doc/rowgemm/examples/triangles.c"
    (folder / "k4.mtx").write_text(
        "%%MatrixMarket matrix coordinate pattern symmetric\n4 4 6\n2 1\n3 1\n4 1\n3 2\n4 2\n4 3\n"
    )
    shared = run("pkg-config", "--cflags", "--libs", "rowgemm", cwd=folder, env=env)
    static = run("pkg-config", "--cflags", "--libs", "--static", "rowgemm", cwd=folder, env=env)
    for flags in (shared, static.replace("-lrowgemm", "-l:librowgemm.a")):
        run("mpicc", source, *flags.split(), "-o", "triangles", cwd=folder)
        assert "4 triangles" in run("mpirun", "-n", "2", "./triangles", "k4.mtx", cwd=folder)


def install_package(sources, folder):
    """With the settings of the build that is there, so that pip's make compiles little."""
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-build-isolation",
        "--no-deps",
        "--no-index",
    ]
    run(*pip, "--target", folder / "site", ".", cwd=sources, env={"CUDA": 0, "CFLAGS": "-O0"})


def check_package(folder):
    text = f"import rowgemm; print(rowgemm.matmul(*[{MATRIX!r}] * 2, backend='cpu').nnz)"
    printed = run(sys.executable, "-c", text, cwd=folder, env={"PYTHONPATH": folder / "site"})
    assert int(printed) == MATRIX_SQUARED_NNZ
    assert (folder / "site/rowgemm/py.typed").exists()


@pytest.mark.parametrize("fetch", [unpack_tarball, clone])
def test_installation(fetch, tmp_path):
    sources, prefix = fetch(tmp_path), tmp_path / "prefix"
    jobs = f"-j{min(len(os.sched_getaffinity(0)), 8)}"
    run("make", jobs, "CUDA=0", "CFLAGS=-O0", f"PREFIX={prefix}", "install", cwd=sources)
    install_package(sources, tmp_path)
    shutil.rmtree(sources)
    check_package(tmp_path)

    command = ["mpirun", "-n", "2", prefix / "bin/rowgemm", "multiply", MATRIX, MATRIX]
    run(*command, "-o", "C.h5", "--verify", cwd=tmp_path)
    info = run(prefix / "bin/rowgemm", "info", "C.h5", "--json", cwd=tmp_path)
    assert json.loads(info)["nnz"] == MATRIX_SQUARED_NNZ
    check_example(prefix, tmp_path)

    names = exported("--dynamic", "lib/librowgemm.so", cwd=prefix)
    assert "rowgemm_multiply" in names
    assert all(name.startswith("rowgemm_") for name in names)
    assert exported("lib/librowgemm.a", cwd=prefix) == names

    manual = (prefix / "share/man/man1/rowgemm.1").read_text()
    assert '.SH "ROWGEMM MULTIPLY"' in manual
    assert r"\-\-semiring" in manual

    study = prefix / "share/rowgemm/configs/studies/laptop.json"
    tool = [sys.executable, prefix / "bin/rowgemm-study"]
    assert f"{prefix}/bin/rowgemm multiply" in run(*tool, "run", study, "--dry-run", cwd=tmp_path)
