"""Reading Binsparse, AnnData, h5sparse, 10x and MATLAB 7.3."""

import gzip
import itertools
import json

import h5py
import numpy as np
import scipy.sparse as sp
from formats import (
    ONE_AND_THREE,
    Case,
    also_tiny,
    check_reads,
    csr,
    fully_stored,
    retyped,
    save_anndata,
    save_binsparse,
    save_group,
    save_matlab,
)
from launch import on, rowgemm
from matrices import DTYPES, from_entries, random_matrix

SPARSE_LAYOUTS = ("CSR", "CSC", "DCSR", "DCSC", "COO", "COOR", "COOC")
A = csr([[1, None, 2, None], [None, None, None, None], [None, 3, 4, 5]])
SQUARE = csr([[1, 2], [None, 3]])


def new_files(folder):
    return (folder / f"{number}.h5" for number in itertools.count())


@on(*ONE_AND_THREE)
def test_every_binsparse_layout_and_type(setting, tmp_path):
    rng, files, cases = np.random.default_rng(1), new_files(tmp_path), []
    for layout, kind in itertools.product(SPARSE_LAYOUTS, DTYPES):
        matrix = random_matrix(rng, *rng.integers(0, 12, 2), rng.random() ** 2, kind)
        cases.append(Case(save_binsparse(next(files), matrix, layout), matrix))
    for layout in ("DMAT", "DMATR", "DMATC"):
        cases.append(Case(save_binsparse(next(files), A, layout), fully_stored(A.toarray())))
    check_reads(setting, also_tiny(cases))


@on(*ONE_AND_THREE)
def test_binsparse_modifiers_and_structures(setting, tmp_path):
    files, _ = new_files(tmp_path), None

    def case(stored, expected, layout="CSR", **how):
        return Case(save_binsparse(next(files), stored, layout, **how), expected)

    def iso(values, name, expected):
        return case(SQUARE, expected, arrays={"values": values}, values_type=f"iso[{name}]")

    lower = csr([[1, _], [2 + 3j, _]], complex)
    skew, with_false = csr([[_, 2], [_, _]]), csr([[True, False]], bool)
    absent = dict.fromkeys(["pointers_to_1", "indices_1", "values"])
    wide = from_entries([0, 2], [5, 4_999_999_999], [1.0, 2.0], (3, 5_000_000_000))
    by_column = {"indices_0": wide.indices, "pointers_to_1": [0, 1, 2], "indices_1": [0, 2]}
    vector = {"indices_1": None}
    cases = [
        iso([7.0], "float64", csr([[7, 7], [_, 7]])),
        iso(np.uint8([1]), "bint8", retyped(SQUARE, bool)),
        iso([1.0, 2.0], "complex[float64]", csr([[1 + 2j, 1 + 2j], [_, 1 + 2j]], complex)),
        case(with_false, retyped(with_false, np.int64)),
        case(lower, csr([[1, 2 + 3j], [2 + 3j, _]], complex), structure="symmetric_lower"),
        case(lower, csr([[1, 2 - 3j], [2 + 3j, _]], complex), "CSC", structure="hermitian_lower"),
        case(skew, csr([[_, 2], [-2, _]]), "COO", structure="skew_symmetric_upper"),
        case(sp.csr_matrix((3, 2)), sp.csr_matrix((3, 2)), arrays=absent),
        case(A, A, version="0.1.0", fill=True, arrays={"fill_value": [0.0]}),
        case(A, A, at="/deep/inside"),
        case(wide, wide),
        case(wide, wide, "DCSR", format="DCSC", arrays=by_column),
        case(csr([[_], [4]]), csr([[_], [4]]), "COO", format="CVEC", shape=[2], arrays=vector),
    ]
    check_reads(setting, also_tiny(cases))


@on(*ONE_AND_THREE)
def test_any_width_byte_order_and_storage(setting, tmp_path):
    rng, files, cases = np.random.default_rng(2), new_files(tmp_path), []
    matrix = abs(random_matrix(rng, 11, 9, 0.6, "i64"))
    for code in ("i1", "u1", ">i2", "<u2", ">u4", ">i8", ">u8"):
        arrays = {
            name: getattr(matrix, name).astype(code) for name in ("data", "indices", "indptr")
        }
        expected = retyped(matrix, np.uint64 if code == ">u8" else np.int64)
        cases.append(Case(save_anndata(next(files), matrix, arrays=arrays), expected))
    for code, read_as in (
        ("f2", "f4"),
        (">f4", "f4"),
        (">f8", "f8"),
        (">c8", "c8"),
        ("c16", "c16"),
    ):
        path = save_anndata(next(files), matrix, arrays={"data": matrix.data.astype(code)})
        cases.append(Case(path, retyped(matrix, read_as)))
    cases = also_tiny(cases)
    large = random_matrix(rng, 200, 150, 0.3, whole=True)
    for storage in (
        {"chunks": (7,)},
        {"compression": "gzip", "shuffle": True, "fletcher32": True, "chunks": (100,)},
        {"compression": "lzf"},
    ):
        for stored in (large, large.tocsc()):
            cases.append(Case(save_anndata(next(files), stored, storage=storage), large))
    check_reads(setting, cases)


@on(*ONE_AND_THREE)
def test_unsorted_rows_are_sorted_and_duplicates_summed(setting, tmp_path):
    rng, files, cases = np.random.default_rng(3), new_files(tmp_path), []
    for count, kind in zip((5, 60, 3000, 60_000), (np.int64, np.complex64, np.float32, float)):
        rows, cols = rng.integers(0, 6, count), rng.integers(0, count, count)
        messy = from_entries(rows, cols, rng.integers(1, 9, count).astype(kind), (6, count))
        path = save_anndata(next(files), messy)
        messy.sum_duplicates()
        cases.append(Case(path, messy, options={"threads": 3}))
    check_reads(setting, cases)


@on(*ONE_AND_THREE)
def test_other_programs_layouts(setting, tmp_path):
    files, logical, dense = new_files(tmp_path), retyped(A, bool), A.toarray()
    h5sparse = {"h5sparse_format": np.bytes_("csc"), "h5sparse_shape": A.shape}
    tenx = {"shape": np.int32([2, 2]), "barcodes": [b"a", b"b"]}
    with h5py.File(tmp_path / "dense.h5ad", "w") as file:
        file.create_dataset("X", data=dense, chunks=(2, 3), compression="gzip")
    cases = [
        Case(save_anndata(next(files), logical), logical),
        Case(save_group(next(files), "/m", A.tocsc(), h5sparse), A),
        Case(save_group(next(files), "/GRCh38", SQUARE.tocsc(), {}, tenx), SQUARE),
        Case(save_group(next(files), "/", A, {"shape": [3.0, 4.0]}), A),
        Case(save_group(next(files), "/", A.tocsc(), {}, {"shape": A.shape}), A),
        Case(tmp_path / "dense.h5ad", fully_stored(dense)),
        Case(save_matlab(next(files), {"Problem/A": A, "Problem/Zeros": SQUARE}), A),
        Case(save_matlab(next(files), {"S": A, "X": dense}, spare=3), A),
        Case(save_matlab(next(files), {"Z": A * (1 + 2j)}), A * (1 + 2j)),
        Case(save_matlab(next(files), {"L": logical}), logical),
        Case(save_matlab(next(files), {"E": sp.csr_matrix((4, 2))}), sp.csr_matrix((4, 2))),
        Case(save_matlab(next(files), {"D": dense}), fully_stored(dense)),
    ]
    check_reads(setting, also_tiny(cases))


@on(*ONE_AND_THREE)
def test_choosing_among_several_matrices(setting, tmp_path):
    cells, two = tmp_path / "12:30 cells.h5ad", tmp_path / "two.h5"
    save_anndata(save_anndata(cells, A), SQUARE, "/obsp/distances")
    save_anndata(save_anndata(two, A, "/first"), SQUARE, "/second")
    cases = [
        Case(cells, A),
        Case(f"{cells}:/obsp/distances", SQUARE),
        Case(f"{cells}:obsp/distances/", SQUARE),
        Case(f"{cells}:/obsp", ["no matrix at /obsp", "/X, /obsp/distances"]),
        Case(f"{cells}:/no/such", ["no matrix at /no/such", "/X, /obsp/distances"]),
        Case(f"{cells}:/X/data", ["no matrix at /X/data"]),
        Case(two, ["several", "FILE:/path", "/first, /second"]),
    ]
    check_reads(setting, cases)


@on(*ONE_AND_THREE)
def test_a_doubtful_choice_is_refused_with_a_way_on(setting, tmp_path):
    files = new_files(tmp_path)

    def holding(sparse, dense=None):
        path = save_anndata(next(files), A, sparse)
        if dense:
            with h5py.File(path, "a") as file:
                file[dense] = np.eye(2)
        return path

    no_x = holding("/obsp/near", "/layers/counts")
    unmarked = save_group(next(files), "/matrix", SQUARE, {}, {"shape": [2, 2]})
    with_genes = save_group(next(files), "/m", SQUARE, {}, {"shape": [2, 2], "genes": [b"a", b"b"]})
    marked = {"encoding-type": "csr_matrix"}
    cases = [
        Case(no_x, ["no matrix /X", "FILE:/path", "/layers/counts, /obsp/near"]),
        Case(f"{no_x}:/layers/counts", fully_stored(np.eye(2))),
        Case(holding("/obsp/near"), ["no matrix /X", "/obsp/near"]),
        Case(holding("/uns/neighbors/distances", "/obsm/X_pca"), ["no matrix /X"]),
        Case(holding("/mod/rna/obsp/near", "/mod/rna/X"), ["/mod/rna/X, /mod/rna/obsp/near"]),
        Case(holding("/layers/counts", "/layers/scaled"), ["/layers/counts, /layers/scaled"]),
        Case(holding("/layers/counts", "/obsm/X_pca"), A),
        Case(unmarked, ["rows or by columns", '["/matrix"].attrs["encoding-type"] = "csr_matrix"']),
        Case(with_genes, ["rows or by columns"]),
        Case(save_group(next(files), "/matrix", SQUARE, marked, {"shape": [2, 2]}), SQUARE),
        Case(save_group(next(files), "/matrix", A.tocsc(), {}, {"shape": A.shape}), A),
    ]
    check_reads(setting, cases)


def test_the_search_for_a_matrix_has_limits(tmp_path):
    deep, wide, long, circle = (save_anndata(tmp_path / f"{i}.h5", A, "/m") for i in range(4))
    with h5py.File(deep, "a") as file:
        file.create_group("g/" * 1000)
    with h5py.File(wide, "a") as file:
        group = file.create_group("g")
        for i in range(20_000):
            group.id.links.create_soft(str(i).encode(), b"/g")
    with h5py.File(long, "a") as file:
        file.create_group("g" * 1023)
    with h5py.File(circle, "a") as file:
        file["g/hard"], file["g/soft"] = file["/"], h5py.SoftLink("/g/soft")
    cases = [
        Case(deep, ["limit of 32 deep", "FILE:/path"]),
        Case(f"{deep}:/absent", ["no matrix at /absent", "limit of 32 deep"]),
        Case(wide, ["limit of 20000 objects", "FILE:/path"]),
        Case(long, ["limit of 1023 bytes"]),
        Case(f"{circle}:/g/soft", ["/g/soft", "cannot open"]),
        *(Case(name, A) for name in (f"{deep}:/m", f"{wide}:/m", circle)),
    ]
    check_reads(ONE_AND_THREE[0], cases)
    assert json.loads(rowgemm("info", f"{deep}:/m", "--json").stdout)["matrices"] == ["/m"]


def test_info_lists_the_matrices(tmp_path):
    two = save_anndata(save_anndata(tmp_path / "two.h5", A, "/first"), SQUARE, "/second")
    listed = rowgemm("info", two, status=None)
    assert all(path in listed.stdout + listed.stderr for path in ("/first", "/second"))
    described = json.loads(rowgemm("info", f"{two}:/second", "--json").stdout)
    assert described["format"] == "AnnData CSR"


def with_unknown_filter(path):
    with h5py.File(save_anndata(path, A, arrays={"data": None}), "a") as file:
        how = {"compression": 32999, "allow_unknown_filter": True, "chunks": (A.nnz,)}
        data = file["X"].create_dataset("data", (A.nnz,), np.float64, **how)
        data.id.write_direct_chunk((0,), b"packed")
    return path


def with_unreadable_x(path):
    """/X has a layout message of a future version, and another matrix is readable."""
    with h5py.File(save_anndata(path, A, at="/obsp/near"), "a") as file:
        dense = file.create_dataset("X", data=np.eye(2))
        layout = bytes([3, 1]) + np.array([dense.id.get_offset(), 32], "<u8").tobytes()
    assert path.read_bytes().count(layout) == 1
    path.write_bytes(path.read_bytes().replace(layout, bytes([99]) + layout[1:]))
    return path


def with_broken_link(path):
    with h5py.File(save_anndata(path, A, at="/obsp/near"), "a") as file:
        file["X"] = h5py.ExternalLink("absent.h5", "/X")
    return path


def with_unwritten_arrays(path, count):
    """A few kilobytes that claim `count` entries."""
    arrays = {"data": None, "indices": None, "indptr": [0, 0, 0, count]}
    with h5py.File(save_anndata(path, A, arrays=arrays), "a") as file:
        for name in ("data", "indices"):
            file["X"].create_dataset(name, (count,), np.int32, chunks=(1024,), fillvalue=1)
    return path


def with_descriptor(path, text):
    with h5py.File(path, "w") as file:
        file.attrs["binsparse"] = text
    return path


@on(*ONE_AND_THREE)
def test_bad_files_are_refused_with_the_dataset_and_the_cause(setting, tmp_path):
    files = new_files(tmp_path)

    def anndata(parts, stored=A, **arrays):
        return Case(save_anndata(next(files), stored, arrays=arrays), ["/X", *parts])

    def binsparse(parts, layout="CSR", stored=A, **how):
        return Case(save_binsparse(next(files), stored, layout, **how), parts)

    whole = save_binsparse(next(files), A).read_bytes()
    (tmp_path / "cut.h5").write_bytes(whole[:-20])
    (tmp_path / "a.h5.gz").write_bytes(gzip.compress(whole))
    h5py.File(tmp_path / "bare.h5", "w").close()
    tall = sp.csr_matrix(np.ones((90000, 1)))  # threads share its offsets
    two_faults = np.where(np.isin(tall.indptr, [7000, 25000]), 3, tall.indptr)
    cases = [
        anndata(["indptr[7000] is 3 after 6999"], tall, indptr=two_faults),
        anndata(["indptr[2] is 1 after 2", "decrease"], indptr=[0, 2, 1, 5]),
        anndata(["indptr[1] is 9"], indptr=[0, 9, 2, 5]),
        anndata(["indptr[2] is 1 after 2"], A.tocsc(), indptr=[0, 2, 1, 4, 5]),
        anndata(["indptr[0] is 1", "start at 0"], indptr=[1, 3, 3, 6]),
        anndata(["indptr has length 3", "needs 4"], indptr=[0, 2, 5]),
        anndata(["indptr is missing"], indptr=None),
        anndata(["indices has length 5", "needs 4"], indptr=[0, 2, 2, 4]),
        anndata(["data has length 4", "needs 5"], data=[1.0] * 4),
        anndata(["data is missing"], data=None),
        anndata(["data must hold"], data=[b"x"] * 5),
        anndata(["indices must hold integers"], indices=[0.0, 2.5, 1, 2, 3]),
        anndata(["indices[4] is 4", "4 columns"], indices=[0, 2, 1, 2, 4]),
        anndata(["indices[1] is -1"], indices=[0, -1, 1, 2, 3]),
        anndata(["indices[0] is 4294967296"], indices=[2**32, 2, 1, 2, 3]),
        anndata(["indices[3] is 3", "3 rows"], A.tocsc(), indices=[0, 2, 0, 3, 2]),
        binsparse(["indices_0[1] is 7", "3 rows"], "DCSR", arrays={"indices_0": [0, 7]}),
        binsparse(["indices_1 has length 5", "needs 2"], "COO", arrays={"indices_0": [0, 1]}),
        binsparse(["values has length 12", "needs 15"], "DMATR", shape=[3, 5]),
        binsparse(["number_of_stored_values", str(10**15)], number_of_stored_values=10**15),
        binsparse(["1000000000000 rows", "limit"], "COO", shape=[10**12, 4]),
        binsparse(["shape"], shape=[3, -4]),
        binsparse(["shape"], shape=[3, 4, 5]),
        binsparse(['version "2.0"'], version="2.0"),
        binsparse(['format "custom"', "CSR"], format="custom"),
        binsparse(["value type"], values_type="posit16"),
        binsparse(["iso"], values_type="iso[float64]"),
        binsparse(["square"], structure="symmetric_lower"),
        binsparse(['structure "banded"'], structure="banded"),
        binsparse(["both triangles"], stored=csr([[1, 2], [3, 1]]), structure="symmetric_lower"),
        binsparse(["fill_value"], fill=True, arrays={"fill_value": [1.0]}),
        Case(save_group(next(files), "/m", SQUARE, {"shape": [2, 2]}), ["rows or by columns"]),
        Case(save_group(next(files), "/m", A, {"shape": [3, 4.5]}), ['"shape"']),
        Case(with_descriptor(next(files), "{"), ["not JSON"]),
        Case(with_descriptor(next(files), 5), ["not a string"]),
        Case(with_unknown_filter(next(files)), ["data", "filter 32999", "HDF5_PLUGIN_PATH"]),
        Case(with_unwritten_arrays(next(files), 10**15), ["1000000000000000 entries", "memory"]),
        Case(with_unreadable_x(next(files)), ["/X", "cannot open", "newer", "libver"]),
        Case(with_broken_link(next(files)), ["/X", "cannot open"]),
        Case(tmp_path / "cut.h5", ["truncated"]),
        Case(tmp_path / "a.h5.gz", ["gunzip"]),
        Case(tmp_path / "bare.h5", ["no matrix"]),
    ]
    check_reads(setting, also_tiny(cases))
