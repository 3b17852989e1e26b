"""Inputs that change, differ between hosts or have lost data are refused."""

import gzip
import os
import resource
import shlex
import shutil
import socket
import subprocess

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from formats import (
    ONE_AND_THREE,
    Case,
    check_reads,
    csr,
    difference,
    fully_stored,
    needs,
    preloading,
    save_anndata,
)
from launch import on, only_error, rowgemm, shared_file
from matrices import read_binsparse

A = csr([[1, None, 2, None], [None, None, None, None], [None, 3, 4, 5]])
ONES = fully_stored(np.ones((150, 150)))


def save(path, matrix):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".h5":
        return save_anndata(path, matrix)
    with (gzip.open if path.suffix == ".gz" else open)(path, "wb") as file:
        scipy.io.mmwrite(file, matrix, symmetry="general", precision=3)
    return path


def convert_while(command, changed, name, ranks, status):
    """Runs `command` in the folder of the file `changed`, midway through reading that."""
    folder = changed.parent
    os.utime(changed, (1e9, 1e9))
    token = folder / "token"
    # The change must fall in a later tick of the file system's clock.
    while not token.exists() or token.stat().st_ctime_ns <= changed.stat().st_ctime_ns:
        token.touch()
    env = {
        **preloading("change_input", folder),
        "CHANGE_FILE": str(changed),
        "CHANGE_TOKEN": str(token),
        "CHANGE_COMMAND": f"cd {shlex.quote(str(folder))} && {command}",
    }
    done = rowgemm("convert", name, folder / "out.h5", ranks=ranks, env=env, status=status)
    assert not token.exists()
    assert (folder / "out.h5").exists() == (status == 0)
    return done


CHANGES = {
    "truncated": "truncate -s 20000 $in",
    "changed": "dd if=$other of=$in conv=notrunc status=none && touch -d @1000000000 $in",
    "replaced": "mv $other $in",
    "removed": "rm $in",
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("ending", "ranks"), [("h5", 1), ("h5", 3), ("mtx", 3), ("mtx.gz", 1)])
def test_a_file_that_changes_while_it_is_read_is_refused(change, ending, ranks, tmp_path):
    noise = fully_stored(np.random.default_rng(1).uniform(1, 2, (150, 150)))
    path = save(tmp_path / f"in.{ending}", noise)
    save(tmp_path / f"other.{ending}", 2 * noise)
    command = f"in=in.{ending} other=other.{ending} && {CHANGES[change]}"
    error = only_error(convert_while(command, path, path, ranks, 2))
    assert f"{path}: the file was {change} while it was being read" in error


@pytest.mark.parametrize("ending", ["tsv", "petsc", "npz", "mat", "tar", "10x"])
def test_a_file_of_any_other_format_that_changes_is_refused(ending, tmp_path):
    needs(*{"npz": ["libarchive"], "tar": ["libarchive"], "mat": ["matio"]}.get(ending, []))
    name = path = tmp_path / f"in.{ending}"
    source = save(tmp_path / "matrix.mtx", ONES)
    if ending == "10x":
        name, path = tmp_path, tmp_path / "barcodes.tsv"
        path.write_text("".join(f"{i:0200}\n" for i in range(150)))
    elif ending == "tar":
        shutil.make_archive(tmp_path / "in", "tar", tmp_path, source.name)
    elif ending == "mat":
        scipy.io.savemat(path, {"A": ONES}, do_compression=True)
    else:
        rowgemm("convert", source, path, "--format", "edges" if ending == "tsv" else ending)
    error = only_error(convert_while(f"touch {path.name}", path, name, 2, 2))
    assert "the file was changed while it was being read" in error


def test_a_new_link_or_mode_is_no_change(tmp_path):
    path = save(tmp_path / "in.h5", ONES)
    convert_while("ln in.h5 link.h5 && chmod 400 in.h5", path, path, 1, 0)
    assert difference(read_binsparse(tmp_path / "out.h5"), ONES) is None


def test_a_linked_file_that_changes_is_refused(tmp_path):
    source = save(tmp_path / "source.h5", ONES)
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["X"] = h5py.ExternalLink("source.h5", "/X")
    done = convert_while("truncate -s 20000 source.h5", source, tmp_path / "in.h5", 1, 2)
    assert "source.h5: the file was truncated" in only_error(done)


@pytest.fixture
def convert_copies(tmp_path, monkeypatch):
    """Converts a relative name on three ranks, each in the folder of its number."""
    enter = 'cd "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" && exec "$@"'
    wrapper = f"sh -c {shlex.quote(enter)} sh {os.environ.get('ROWGEMM_WRAPPER', '')}"
    monkeypatch.setenv("ROWGEMM_WRAPPER", wrapper)
    out = tmp_path / "out.h5"
    return lambda name, status: rowgemm("convert", name, out, ranks=3, cwd=tmp_path, status=status)


@pytest.mark.parametrize("name", ["in.h5", "in.mtx"])
def test_copies_on_each_host_must_be_the_same(name, convert_copies, tmp_path):
    def refusal(rank):
        error = only_error(convert_copies(name, 2))
        assert error.endswith(f"(on rank {rank}, host {socket.gethostname()})")
        return error

    first, last = save(tmp_path / "0" / name, ONES), tmp_path / "2" / name
    (tmp_path / "1").symlink_to("0")
    last.parent.mkdir()
    assert "No such file" in refusal(2)
    shutil.copy(first, last)
    convert_copies(name, 0)
    assert difference(read_binsparse(tmp_path / "out.h5"), ONES) is None

    # In a row that the last rank does not read, and with the same size and time.
    other = ONES.copy()
    other.data[0] = 2
    last.unlink()
    shutil.copystat(first, save(last, other))
    assert "differs from rank 0's in its contents" in refusal(2)
    last.write_bytes(first.read_bytes()[:-8])
    assert "differs from rank 0's in size" in refusal(2)
    first.unlink()
    assert "No such file" in refusal(0)
    last.unlink()
    assert "on rank" not in only_error(convert_copies(name, 2))


def test_rank_0_alone_needs_a_compressed_file(convert_copies, tmp_path):
    save(tmp_path / "0/in.mtx.gz", A)
    for rank in "12":
        (tmp_path / rank).mkdir()
    convert_copies("in.mtx.gz", 0)
    assert difference(read_binsparse(tmp_path / "out.h5"), A) is None


def test_copies_of_a_virtual_source_must_be_the_same(convert_copies, tmp_path):
    for rank in range(3):
        (tmp_path / str(rank)).mkdir()
        save_source(tmp_path / f"{rank}/source.h5", A.data + (rank == 1))
        with_data(tmp_path / f"{rank}/in.h5", virtual("source.h5"))
    error = only_error(convert_copies("in.h5", 2))
    assert all(part in error for part in ("source.h5", "its contents", "on rank 1"))


def save_source(path, data):
    with h5py.File(path, "w") as file:
        file["d"] = data


def with_data(path, create, name="data"):
    """A, with one array made by `create`."""
    with h5py.File(save_anndata(path, A, arrays={name: None}), "a") as file:
        create(file["X"], name)
    return path


def virtual(file, path="d", taken=None):
    def create(group, name):
        layout = h5py.VirtualLayout((A.nnz,), np.float64)
        source = h5py.VirtualSource(str(file), path, (A.nnz,))
        layout[:taken] = source[:taken] if taken else source
        group.create_virtual_dataset(name, layout)

    return create


def numbered(pattern):
    """Takes one item from each of as many files as there are."""

    def create(group, name):
        space = h5py.h5s.create_simple((0,), (h5py.h5s.UNLIMITED,))
        space.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), (1,), (1,))
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_virtual(space, pattern.encode(), b"d", h5py.h5s.create_simple((1,)))
        h5py.h5d.create(group.id, name.encode(), h5py.h5t.NATIVE_DOUBLE, space, dcpl=creation)

    return create


def external(file):
    return partly_written(0, external=[(str(file), 0, h5py.h5f.UNLIMITED)])


def partly_written(count, dtype=np.float64, **how):
    def create(group, name):
        array = group.create_dataset(name, (A.nnz,), dtype, **how)
        if count:
            array[:count] = getattr(A, name)[:count]

    return create


@on(*ONE_AND_THREE)
def test_arrays_whose_items_are_lost_are_refused(setting, tmp_path):
    cases = []

    def case(create, expected, name="data"):
        cases.append(Case(with_data(tmp_path / f"{len(cases)}.h5", create, name), expected))

    save_source(tmp_path / "whole.h5", A.data)
    save_source(tmp_path / "100%.h5", A.data)
    save_source(tmp_path / "short.h5", A.data[:3])
    for i in range(A.nnz):
        save_source(tmp_path / f"part{i}.h5", A.data[i : i + 1])
        save_source(tmp_path / f"gap{i + (i > 1)}.h5", A.data[i : i + 1])
    with_data(tmp_path / "unwritten.h5", partly_written(0))
    with_data(tmp_path / "relay.h5", virtual("gone.h5"))
    A.data.tofile(tmp_path / "whole.bin")
    A.data[:4].tofile(tmp_path / "short.bin")

    for name in ("whole.h5", tmp_path / "whole.h5", tmp_path / "moved/whole.h5", "100%%.h5"):
        case(virtual(name), A)
    case(numbered("part%b.h5"), A)
    case(numbered("gap%b.h5"), ["gap2.h5", "missing"])
    case(virtual("gone.h5"), ["/X", "data", "gone.h5", "missing"])
    case(virtual("whole.h5", "gone"), ["whole.h5:gone", "missing"])
    case(virtual("short.h5"), ["short.h5", "too short"])
    case(virtual("short.h5", taken=4), ["short.h5", "too short"])
    case(virtual("whole.h5", taken=4), ["never written"])
    case(virtual("unwritten.h5", "X/data"), ["unwritten.h5", "never written"])
    case(virtual("relay.h5", "X/data"), ["relay.h5", "gone.h5", "missing"])
    case(virtual(".", "X/data"), ["circle"])
    case(external(tmp_path / "whole.bin"), A)
    case(external(tmp_path / "short.bin"), ["short.bin", "has 32 bytes and needs 40"])
    case(external(tmp_path / "gone.bin"), ["gone.bin", "No such file"])
    case(partly_written(0), ["data", "never written"])
    case(partly_written(4, chunks=(2,), compression="gzip"), ["data", "never written"])
    case(partly_written(2, np.int32, chunks=(2,)), ["indices", "never written"], "indices")
    case(partly_written(4, chunks=(2,), fillvalue=5), A)

    with h5py.File(tmp_path / "dense.h5", "w") as file:
        file.create_dataset("X", (4, 4), np.float64, chunks=(2, 2))[0, 0] = 1
    cases.append(Case(tmp_path / "dense.h5", fully_stored(np.diag([1.0, 0, 0, 0]))))
    check_reads(setting, cases)


def test_sources_are_found_by_the_variables_of_hdf5(tmp_path):
    (tmp_path / "far").mkdir()
    save_source(tmp_path / "far/source.h5", A.data)
    A.data.tofile(tmp_path / "far/source.bin")
    env = {"HDF5_VDS_PREFIX": str(tmp_path / "far"), "HDF5_EXTFILE_PREFIX": "${ORIGIN}/far"}
    for name, create in (("v.h5", virtual("source.h5")), ("e.h5", external("source.bin"))):
        rowgemm("convert", with_data(tmp_path / name, create), tmp_path / "out.h5", env=env)
        assert difference(read_binsparse(tmp_path / "out.h5"), A) is None


def test_more_sources_than_file_descriptors_give_no_zeros(tmp_path):
    layout = h5py.VirtualLayout((200, 1), np.float64)
    for i in range(200):
        save_source(tmp_path / f"{i}.h5", [1.0])
        layout[i] = h5py.VirtualSource(f"{i}.h5", "d", (1,))
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.create_virtual_dataset("X", layout)
    rowgemm("convert", tmp_path / "in.h5", tmp_path / "out.h5")
    assert read_binsparse(tmp_path / "out.h5").sum() == 200

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

    done = rowgemm("convert", tmp_path / "in.h5", tmp_path / "out.h5", preexec_fn=limit, status=2)
    assert "ulimit -n" in only_error(done)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing_source.h5", "moved.h5:d: the file is missing"),
        ("no_x.h5ad", "/layers/counts, /obsp/connectivities"),
        ("csr_named_matrix.h5", "by rows or by columns"),
    ],
)
def test_reported_files_are_refused(name, cause, tmp_path):
    done = rowgemm("convert", shared_file(f"data/reported/{name}"), tmp_path / "o.h5", status=2)
    assert cause in only_error(done)


def test_reading_ignores_the_locale(tmp_path):
    """Turkish has a decimal comma, and an I that is not the capital of i."""
    build = ["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", tmp_path / "tr_TR"]
    if not shutil.which("localedef") or subprocess.run(build, check=False).returncode != 0:
        pytest.skip("localedef cannot build a Turkish locale here")
    env = {**preloading("adopt_locale", tmp_path), "LOCPATH": str(tmp_path), "LC_ALL": "tr_TR"}
    # glibc leaks its copy of LOCPATH when a library that is being loaded asks for a locale.
    env["LSAN_OPTIONS"] = "detect_leaks=0"
    tie = "1.00000000000000011102230246251565404236316680908203126"
    text = f"%%MATRIXMARKET MATRIX COORDINATE REAL GENERAL\n1 2 2\n1 1 INFINITY\n1 2 {tie}\n"
    (tmp_path / "in.mtx").write_text(text)
    done = rowgemm("convert", tmp_path / "in.mtx", tmp_path / "out.h5", env=env, status=None)
    if "MPIDI_UCX_init" in done.stderr:
        pytest.skip("this MPI's UCX cannot start in a Turkish locale")
    assert done.returncode == 0, done.stderr
    assert (
        difference(read_binsparse(tmp_path / "out.h5"), sp.csr_matrix([[np.inf, float(tie)]]))
        is None
    )
    done = rowgemm("info", "gen:rmat,n=8,a=0.75", env=env, status=2)
    assert "0.75 + 0.19 + 0.19" in only_error(done)
