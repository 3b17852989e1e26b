"""Writing: the formats, and what happens to the output path."""

import gzip
import itertools
import json
import os
import re
import resource
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from formats import (
    ONE_AND_THREE,
    TINY_LIMITS,
    Case,
    check_reads,
    csr,
    difference,
    retyped,
    save_binsparse,
)
from harness import Job, Status, run
from launch import ONE_HOST, ROOT, TIMEOUT, on, only_error, program, rowgemm
from matrices import DTYPES, from_entries, random_matrix, read_binsparse, with_values

ENDINGS = (".h5", ".h5ad", ".mtx", ".mtx.gz")
AS_TEXT = {np.dtype(np.float32): np.float64, np.dtype(np.complex64): np.complex128}
SMALL = "gen:poisson2d,n=3"
# Pruning leaves the number of entries unknown until the end, so the writer has to spool.
SPOOLED = {"top-k": 10**6}


def write_all(setting, jobs):
    results = run(setting, jobs)
    assert {name: r.message for name, r in results.items() if r.status != Status.OK} == {}


def with_any_bits(rng, matrix):
    """Includes NaNs with payloads, infinities, subnormals and extreme integers."""
    if matrix.dtype == bool:
        return matrix
    values = np.frombuffer(rng.bytes(matrix.data.nbytes), matrix.dtype).copy()
    if matrix.dtype.kind in "fc":
        parts = values.view(values.real.dtype)
        special = rng.random(len(parts)) < 0.2
        parts[special] = rng.choice([np.inf, -np.inf, -np.nan, -0.0, 1e-40, 0.1], special.sum())
    return with_values(matrix, values)


def as_read_from(path, matrix):
    if ".mtx" not in path.name:
        return matrix
    with np.errstate(invalid="ignore"):
        return retyped(matrix, AS_TEXT.get(matrix.dtype, matrix.dtype))


@on(*ONE_AND_THREE)
def test_any_matrix_comes_back_bit_for_bit(setting, tmp_path):
    rng, jobs, cases = np.random.default_rng(setting.ranks), [], []
    matrices = [
        with_any_bits(rng, random_matrix(rng, *rng.integers(0, 14, 2), rng.random(), kind))
        for kind in [*DTYPES, *DTYPES]
    ]
    matrices += [sp.csr_matrix(shape) for shape in ((0, 0), (4, 0), (2, 3))]
    matrices += [from_entries([0, 2], [5, 2**40], [1.0, 2.0], (3, 2**41))]
    matrices += [with_any_bits(rng, random_matrix(rng, 300, 600, 0.8))]
    for (i, matrix), ending in itertools.product(enumerate(matrices), ENDINGS):
        path = tmp_path / f"{i}{ending}"
        limits = TINY_LIMITS if i < len(DTYPES) else {}
        jobs.append(Job(path.name, [matrix], {"threads": 2}, output=path, limits=limits))
        cases.append(Case(path, as_read_from(path, matrix)))
    write_all(setting, jobs)
    check_reads(ONE_AND_THREE[setting.ranks == 1], cases)
    assert sorted(tmp_path.iterdir()) == sorted(case.name for case in cases)


@on(*ONE_AND_THREE)
def test_spooled_products_equal_those_written_in_place(setting, tmp_path):
    rng, jobs, cases = np.random.default_rng(8), [], []
    for size, limits in ((0, {}), (2, {}), (9, TINY_LIMITS), (450, {})):
        a = abs(random_matrix(rng, size, 5, 0.8, "i64"))
        a.data += 1
        b = a.T.tocsr()
        expected = (a @ b).sorted_indices()
        for ending, options in itertools.product(ENDINGS, ({}, SPOOLED)):
            path = tmp_path / f"{size}-{len(options)}{ending}"
            jobs.append(Job(path.name, [a, b], options, output=path, limits=limits))
            cases.append(Case(path, expected))
    write_all(setting, jobs)
    check_reads(ONE_AND_THREE[0], cases)
    assert sorted(tmp_path.iterdir()) == sorted(case.name for case in cases)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A matrix of each type, and a folder in which three ranks wrote it as C with every ending."""
    rng, written, jobs = np.random.default_rng(9), [], []
    for kind in DTYPES:
        matrix, folder = random_matrix(rng, 7, 9, 0.4, kind), tmp_path_factory.mktemp(kind)
        written.append((matrix, folder))
        jobs += [Job(kind + e, [matrix], output=folder / f"C{e}") for e in ENDINGS]
        jobs.append(Job(kind, [matrix], {"binsparse-version": "0.1.0"}, output=folder / "long.h5"))
    write_all(ONE_AND_THREE[1], jobs)
    return written


def test_scipy_reads_the_text(samples):
    for (matrix, folder), name in itertools.product(samples, ("C.mtx", "C.mtx.gz")):
        expected = as_read_from(folder / name, matrix)
        found = retyped(scipy.io.mmread(folder / name).tocsr(), expected.dtype)
        assert difference(found, expected) is None


@pytest.mark.parametrize("name", ["C.h5", "C.h5ad", "C.mtx.gz"])
def test_the_documented_lines_load_a_result(samples, name, monkeypatch):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/output.md").read_text(), re.S)
    (snippet,) = (text for text in snippets if f'"{name}"' in text)
    for matrix, folder in samples:
        monkeypatch.chdir(folder)
        exec(snippet, variables := {})
        assert variables["C"].nnz == matrix.nnz
        assert np.array_equal(variables["C"].toarray(), matrix.toarray())


def test_the_binsparse_package_reads_the_long_version(samples):
    binsparse = pytest.importorskip("binsparse", reason="binsparse, for Python 3.11+, is missing")
    for matrix, folder in samples:
        tensor = binsparse.load_binsparse(folder / "long.h5")
        found = sp.csr_matrix((tensor.values, tensor.indices_1, tensor.pointers_to_1), tensor.shape)
        assert difference(found, matrix) is None


def test_anndata_reads_its_format(samples):
    anndata = pytest.importorskip("anndata", reason="the anndata package is not installed")
    for matrix, folder in samples:
        assert difference(anndata.read_h5ad(folder / "C.h5ad").X, matrix) is None
        assert anndata.read_h5ad(folder / "C.h5ad", backed="r").shape == matrix.shape


def test_anndata_names_are_variable_length_text(tmp_path):
    path, lengths = tmp_path / "c.h5ad", {"obs": 40000, "var": 11}
    rowgemm("convert", "gen:uniform,n=40000,cols=11,degree=1", path, ranks=2)
    with h5py.File(path) as file:
        for axis, length in lengths.items():
            names = file[axis]["_index"]
            assert h5py.check_string_dtype(names.dtype) == ("utf-8", None)
            assert list(names.asstr()) == [str(i) for i in range(length)]


def test_anndata_with_fixed_length_names_is_read(tmp_path):
    """Version 1.0.0 wrote these."""
    path = tmp_path / "old.h5ad"
    rowgemm("convert", SMALL, path)
    with h5py.File(path, "a") as file:
        for name in ("obs/_index", "var/_index"):
            del file[name]
            file[name] = np.arange(9).astype("S8")
    rowgemm("convert", path, tmp_path / "c.h5")
    assert read_binsparse(tmp_path / "c.h5").nnz == 33


def test_indices_are_32_bit_until_they_cannot_be(tmp_path):
    widths = {2**31 - 1: np.int32, 2**31: np.int64}
    jobs = [Job(str(n), [f"gen:uniform,n=2,cols={n}"], output=tmp_path / f"{n}.h5") for n in widths]
    write_all(ONE_AND_THREE[0], jobs)
    for cols, dtype in widths.items():
        with h5py.File(tmp_path / f"{cols}.h5") as file:
            assert (file["pointers_to_1"].dtype, file["indices_1"].dtype) == (np.int32, dtype)


def test_provenance_keeps_any_name_as_text(tmp_path):
    source = tmp_path / 'é "a"\n1 1 1.mtx'
    scipy.io.mmwrite(tmp_path / "plain.mtx", csr([[1, 2]]))
    (tmp_path / "plain.mtx").rename(source)
    for name in ("c.h5", "c.h5ad", "c.mtx.gz"):
        rowgemm("convert", source, tmp_path / name)
    with h5py.File(tmp_path / "c.h5") as binsparse, h5py.File(tmp_path / "c.h5ad") as anndata:
        records = [json.loads(binsparse.attrs["binsparse"])["provenance"]]
        records.append(json.loads(anndata.attrs["provenance"]))
    lines = gzip.decompress((tmp_path / "c.mtx.gz").read_bytes()).decode("ascii").splitlines()
    records.append(json.loads(lines[1].removeprefix("% provenance: ")))
    assert lines[2:] == ["1 2 2", "1 1 1", "1 2 2"]
    for record in records:
        assert (record["format_version"], record["operands"]) == (1, [str(source)])
        assert re.fullmatch(r"rowgemm \d+\.\d+\.\d+", record["creator"])
        assert "convert" in record["command"]


@on(*ONE_AND_THREE)
def test_bad_outputs_are_refused_and_nothing_is_touched(setting, tmp_path):
    kept = tmp_path / "kept.h5"
    kept.write_text("precious")
    (tmp_path / "alias.h5").symlink_to(kept)
    (tmp_path / "loop.h5").symlink_to("loop.h5")
    before = sorted(tmp_path.iterdir())
    causes = {
        "absent/c.h5": "No such file",
        "": "folder",
        "kept.h5/c.h5": "Not a directory",
        "kept.h5:/inside": "can be added to an AnnData file",
        "loop.h5": "symbolic links",
        "x" * 300: "too long",
        "c.mat": "end the name with",
        "c.h5.gz": "end the name with",
        "kept.h5": "also an input",
        "alias.h5": "also an input",
    }
    options = {"provenance": json.dumps({"operands": [f"{kept}:/X"]})}
    results = run(setting, [Job(name, [SMALL], options, output=tmp_path / name) for name in causes])
    for name, cause in causes.items():
        assert results[name].status == Status.BAD_INPUT
        assert str(tmp_path / name) in results[name].message
        assert cause in results[name].message
    assert sorted(tmp_path.iterdir()) == before
    assert kept.read_text() == "precious"


def test_the_command_does_not_replace_an_input(tmp_path):
    path = tmp_path / "a.h5"
    for _ in range(2):
        rowgemm("convert", SMALL, path)
    before = path.read_bytes()
    for inputs in ([SMALL, path], [SMALL, SMALL, "--mask", path]):
        assert "also an input" in only_error(rowgemm("multiply", *inputs, "-o", path, status=2))
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("caf\udce9.h5", "convert {0} {0}"),
        ("caf\udce9.h5", "multiply {1} {1} --mask {0} -o {0}"),
        ("run.json", "multiply {1} {1} --config {0} -o {0}"),
        ("a.h5", "multiply {1} {0}:X --report {0}"),
        ("a:b.h5", "multiply {1} {1} --mask {0}:/X --report {0}"),
    ],
    ids=["not-utf-8", "mask", "configuration", "path-without-slash", "colon"],
)
def test_no_way_of_naming_an_input_lets_it_be_replaced(tmp_path, name, arguments):
    (tmp_path / name).write_text("{}")
    done = rowgemm(*arguments.format(name, SMALL).split(), status=2, cwd=tmp_path)
    assert re.search("also an input|would replace", only_error(done))
    assert (tmp_path / name).read_text() == "{}"


@pytest.mark.parametrize(
    ("link", "exists"), [("symlink", False), ("symlink", True), ("link", True)]
)
def test_the_report_and_the_output_cannot_be_one_file(tmp_path, link, exists):
    target, alias, far = tmp_path / "c.h5", tmp_path / "alias.h5", tmp_path / "sub/far.h5"
    if exists:
        target.write_text("precious")
    getattr(os, link)(target, alias)
    far.parent.mkdir()
    far.symlink_to("../alias.h5")
    for output, report in ((alias, target), (target, alias), (far, target), (target, far)):
        done = rowgemm("multiply", SMALL, SMALL, "-o", output, "--report", report, status=2)
        assert "would replace" in only_error(done)
    assert target.read_text() == "precious" if exists else not target.exists()


def test_a_report_is_written_through_a_dangling_link(tmp_path):
    link = tmp_path / "link.json"
    link.symlink_to("run.json")
    rowgemm("multiply", SMALL, SMALL, "--report", link)
    assert link.is_symlink()
    assert json.loads((tmp_path / "run.json").read_text())


def test_a_replaced_output_and_report_keep_their_owner_and_group(tmp_path):
    groups = {12345} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not groups:
        pytest.skip("this user has only one group")
    ids, paths = (os.geteuid() or 54321, min(groups)), (tmp_path / "c.h5", tmp_path / "run.json")
    for path in paths:
        path.touch(0o640)
        os.chown(path, *ids)
    rowgemm("multiply", SMALL, SMALL, "-o", paths[0], "--report", paths[1], ranks=2)
    for about in map(os.stat, paths):
        assert (about.st_uid, about.st_gid, stat.S_IMODE(about.st_mode)) == (*ids, 0o640)
        assert about.st_size > 0


@pytest.fixture
def as_user():
    """A folder, and a function that runs the command there as someone other than root."""
    nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        # The build folder may be closed to that user.
        command = shutil.copy(program("rowgemm"), name)
        shutil.copy(program("librowgemm.so.0"), name)
        env = {**ONE_HOST, **os.environ, "HOME": name, "TMPDIR": name}
        env["LD_LIBRARY_PATH"] = f"{name}:{env.get('LD_LIBRARY_PATH', '')}"
        how = {"cwd": name, "env": env, "capture_output": True, "text": True, "timeout": TIMEOUT}

        def start(*arguments):
            done = subprocess.run([command, *arguments], check=False, **how, **nobody)
            if nobody and done.returncode == 127:
                pytest.skip(f"only root can load the command's libraries: {done.stderr}")
            return done

        yield Path(name), start


def test_a_read_only_file_is_not_replaced(as_user):
    folder, start = as_user
    (folder / "c.h5").touch(0o444)
    for flag in ("-o", "--report"):
        done = start("multiply", SMALL, SMALL, flag, "c.h5")
        assert done.returncode == 2
        assert "Permission denied" in only_error(done)
    assert (folder / "c.h5").read_bytes() == b""


@pytest.mark.skipif(
    os.geteuid() != 0, reason="only root can give a file a group that is not theirs"
)
def test_a_group_that_cannot_be_kept_passes_on_no_rights(as_user):
    folder, start = as_user
    paths = (folder / "c.h5", folder / "run.json")
    for path in paths:
        path.touch()
        path.chmod(0o664)
        os.chown(path, 65534, 12345)
    assert start("multiply", SMALL, SMALL, "-o", "c.h5", "--report", "run.json").returncode == 0
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o644, 0o644]


def device(name, folder):
    """Root gets a node of its own, so that a fault here cannot harm the machine's."""
    if os.geteuid() != 0:
        return f"/dev/{name}"
    try:
        os.mknod(folder / name, stat.S_IFCHR | 0o666, os.stat(f"/dev/{name}").st_rdev)
        os.close(os.open(folder / name, os.O_WRONLY))
    except PermissionError:
        pytest.skip("device nodes cannot be made here")
    return folder / name


@on(*ONE_AND_THREE)
def test_links_and_modes_survive(setting, tmp_path):
    old, new = tmp_path / "old.h5", tmp_path / "new.h5"
    old.touch(0o640)
    links = [tmp_path / "to-old.h5", tmp_path / "to-new.h5"]
    for link, target in zip(links, (old, new.name)):
        link.symlink_to(target)
    write_all(setting, [Job(link.name, [SMALL], output=link) for link in links])
    assert all(link.is_symlink() for link in links)
    assert stat.S_IMODE(old.stat().st_mode) == 0o640
    assert read_binsparse(old).nnz == read_binsparse(new).nnz == 33


@on(*ONE_AND_THREE)
def test_devices_stay_devices(setting, tmp_path):
    null, full = device("null", tmp_path), device("full", tmp_path)
    results = run(setting, [Job(str(path), [SMALL], output=path) for path in (null, full)])
    assert results[str(null)].status == Status.OK
    assert results[str(full)].status == Status.IO_FAILED
    assert "disk or quota is full" in results[str(full)].message
    assert all(stat.S_ISCHR(os.stat(path).st_mode) for path in (null, full))


@on(*ONE_AND_THREE)
def test_a_pipe_gets_the_whole_file(setting, tmp_path):
    pipe = tmp_path / "pipe.mtx"
    os.mkfifo(pipe)
    with subprocess.Popen(["timeout", "60", "cat", pipe], stdout=subprocess.PIPE) as reader:
        rowgemm("convert", SMALL, pipe, ranks=setting.ranks, cwd=tmp_path)
        lines = reader.stdout.read().decode().splitlines()
    assert (lines[2], lines[-1], len(lines)) == ("9 9 33", "9 9 4", 36)
    assert list(tmp_path.iterdir()) == [pipe]
    assert pipe.is_fifo()


def test_standard_output_is_appended_to(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with open(log, "a") as stdout:
        rowgemm("convert", SMALL, "/dev/fd/1", "--format", "mtx", "--quiet", stdout=stdout)
    assert log.read_text().startswith("earlier\n%%MatrixMarket")


@pytest.mark.parametrize("ending", [".h5", ".mtx"])
def test_a_failed_write_leaves_the_old_file(tmp_path, ending):
    def limit_file_size():
        # Above what MPI needs for its shared memory.
        resource.setrlimit(resource.RLIMIT_FSIZE, (40 << 20, 40 << 20))

    path = tmp_path / f"c{ending}"
    path.write_text("precious")
    done = rowgemm(
        "convert", "gen:dense,n=2000", path, ranks=2, status=1, preexec_fn=limit_file_size
    )
    assert str(path) in only_error(done)
    assert "File too large" in only_error(done)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "precious"


def test_each_failed_allocation_is_an_error_that_leaves_nothing(tmp_path):
    """Reads by columns on three ranks, and writes, with each allocation failing on one of them."""
    matrix, folder = random_matrix(np.random.default_rng(4), 9, 9, 0.5), tmp_path / "out"
    folder.mkdir()
    scipy.io.mmwrite(tmp_path / "a.mtx", matrix.tocsc())
    conversions = {
        ".h5ad": tmp_path / "a.mtx",
        ".mtx.gz": save_binsparse(tmp_path / "a.h5", matrix, "CSC"),
    }
    jobs = []
    for (ending, source), number in itertools.product(conversions.items(), range(1, 61)):
        path = folder / f"{number}{ending}"
        jobs.append(Job(path.name, [source], output=path, limits={"fail_allocation": number}))
    results = run(ONE_AND_THREE[1], jobs)
    assert {result.status for result in results.values()} == {Status.OK, Status.NO_MEMORY}
    written = {name for name, result in results.items() if result.status == Status.OK}
    assert {path.name for path in folder.iterdir()} == written
    assert {"60.h5ad", "60.mtx.gz"} <= written
