"""Reading Matrix Market."""

import gzip
import os
import threading
from dataclasses import replace

import numpy as np
import scipy.io
import scipy.sparse as sp
from formats import ONE_AND_THREE, TINY_LIMITS, Case, also_tiny, check_reads, csr
from launch import on
from matrices import from_entries, random_matrix

REAL = "%%MatrixMarket matrix coordinate real general\n"
CLEAN = REAL + "% a comment\n3 4 4\n1 1 1.5\n3 4 -2000\n2 2 0\n1 3 0.25\n"
MATRIX = csr([[1.5, None, 0.25, None], [None, 0, None, None], [None, None, None, -2000]])


def banner(words):
    return f"%%MatrixMarket matrix {words}\n"


def saved(folder, contents):
    """Cases from {file name: (text or bytes, what is expected)}."""
    for name, (content, _) in contents.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [Case(folder / name, expected) for name, (_, expected) in contents.items()]


@on(*ONE_AND_THREE)
def test_text_as_other_systems_save_it_reads_as_the_clean_file(setting, tmp_path):
    data = CLEAN.encode()
    forms = {
        "clean": CLEAN,
        "named.h5": CLEAN,
        "name:with colon é": CLEAN,
        "crlf": CLEAN.replace("\n", "\r\n"),
        "cr": CLEAN.replace("\n", "\r"),
        "cr-cr-lf": CLEAN.replace("\n", "\r\r\n"),
        "bom": CLEAN.encode("utf-8-sig"),
        "utf-16-le": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode("utf-16-le"),
        "utf-16-be": ("\ufeff" + CLEAN.replace("comment", "\u0a0a\u010d")).encode("utf-16-be"),
        "latin-1": CLEAN.replace("comment", "café").encode("latin-1"),
        "upper": CLEAN.upper(),
        "lower": CLEAN.lower(),
        "tabs": CLEAN.replace(" ", "\t"),
        "no-break-spaces": CLEAN.replace(" ", "\xa0"),
        "padded": CLEAN.replace(" ", "   ").replace("\n", "  \n  "),
        "blank-lines": "\n" + CLEAN.replace("\n", "\n\n \t\n"),
        "comments": "% before\n" + CLEAN.replace("\n", "\n% 1 1 9\n"),
        "trailing-comment": CLEAN.replace("1.5", "1.5 % first"),
        "long-comment": CLEAN.replace("comment", "x" * 9000).replace("2 2", f"%{'y' * 9000}\n2 2"),
        "tar-mark-in-comment": f"{REAL}%\0".ljust(257) + "ustar" + CLEAN[len(REAL) :],
        "no-final-newline": CLEAN[:-1],
        "ctrl-z": CLEAN + "\x1a",
        "signs": CLEAN.replace("1 1 1.5", "+1 +01 +1.5"),
        "fortran": CLEAN.replace("-2000", "-0.2D+04").replace("0.25", ".25d0"),
        "savetxt": CLEAN.replace("3 4 -2000", "3.000000000000000000e+00 4.0 -2.e3"),
        "gzip": gzip.compress(data),
        "gzip-members": gzip.compress(data[:70]) + gzip.compress(data[70:]),
        "gzip-crlf": gzip.compress(CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
    }
    check_reads(setting, also_tiny(saved(tmp_path, {k: (v, MATRIX) for k, v in forms.items()})))


@on(*ONE_AND_THREE)
def test_every_format_field_and_symmetry(setting, tmp_path):
    def case(words, body, rows, dtype=np.float64):
        return banner(words) + body.replace(";", "\n"), csr(rows, dtype)

    low, high, top = -(2**63), 2**63 - 1, 2**64 - 1
    _ = None
    cases = [
        case("coordinate real symmetric", "2 2 2;1 1 1;2 1 3", [[1, 3], [3, _]]),
        case("coordinate real symmetric", "2 2 1;1 2 3", [[_, 3], [3, _]]),
        case("coordinate real symmetric", "2 2 2;2 1 3;2 1 4", [[_, 7], [7, _]]),
        case("coordinate real skew-symmetric", "2 2 2;2 1 3;1 1 0", [[0, -3], [3, _]]),
        case("coordinate integer skew-symmetric", "2 2 1;2 1 3", [[_, -3], [3, _]], np.int64),
        case("coordinate complex hermitian", "2 2 1;2 1 1 2", [[_, 1 - 2j], [1 + 2j, _]], complex),
        case("coordinate complex symmetric", "2 2 1;2 1 1 2", [[_, 1 + 2j], [1 + 2j, _]], complex),
        case("coordinate pattern symmetric", "2 2 2;2 1;1 2", [[_, 1], [1, _]], bool),
        case("coordinate pattern general", "1 2 2;1 2;1 2", [[_, 1]], bool),
        case("coordinate integer general", f"1 2 2;1 1 {low};1 2 {high}", [[low, high]], np.int64),
        case("coordinate integer general", "1 2 2;1 1 3.0;1 2 1e3", [[3, 1000]], np.int64),
        case("coordinate unsigned-integer general", f"1 1 1;1 1 {top}", [[top]], np.uint64),
        case("array integer general", f"%%GraphBLAS type uint64_t;1 1;{top}", [[top]], np.uint64),
        case("coordinate real general", "1 2 3;1 2 5;1 1 1;1 2 -5", [[1, 0]]),
        case("coordinate real general", "2 2 0", [[_, _], [_, _]]),
        case("array real general", "2 3;1;2;3;;0;% c;5;6", [[1, 3, 5], [2, 0, 6]]),
        case("array real symmetric", "3 3;1;2;3;4;5;6", [[1, 2, 3], [2, 4, 5], [3, 5, 6]]),
        case("array real skew-symmetric", "3 3;1;2;3", [[_, -1, -2], [1, _, -3], [2, 3, _]]),
        case("array complex hermitian", "2 2;1 0;2 3;4 0", [[1, 2 - 3j], [2 + 3j, 4]], complex),
        case("array real general", "1 4;inf;-Infinity;NaN;-0", [[np.inf, -np.inf, np.nan, -0.0]]),
        case("array real general", "1 3;0.1-100;1e-400;4.9e-324", [[1e-101, 0, 5e-324]]),
        ("%%MatrixMarket vector coordinate real general\n2 1\n2 7\n", csr([[_], [7]])),
        (REAL + "0 5 0\n", sp.csr_matrix((0, 5))),
        (REAL + f"3 {2**62} 1\n2 {2**61} 7\n", from_entries([1], [2**61 - 1], [7.0], (3, 2**62))),
    ]
    check_reads(setting, also_tiny(saved(tmp_path, {f"{i}.mtx": c for i, c in enumerate(cases)})))


@on(*ONE_AND_THREE)
def test_files_from_scipy_on_several_threads(setting, tmp_path):
    rng = np.random.default_rng(5)
    general = random_matrix(rng, 400, 300, 0.3)
    lower = sp.tril(random_matrix(rng, 300, 300, 0.5))
    dense = rng.normal(size=(150, 160))
    sources = [general, general.tocsc(), (lower + lower.T).tocsr(), dense, dense @ dense.T]
    cases = []
    for i, source in enumerate(sources):
        path = tmp_path / f"{i}.mtx"
        scipy.io.mmwrite(path, source, precision=17, symmetry="symmetric" if i in (2, 4) else None)
        expected = sp.csr_matrix(scipy.io.mmread(path))
        path.with_suffix(".gz").write_bytes(gzip.compress(path.read_bytes(), 1))
        for name in (path, path.with_suffix(".gz")):
            for limits in ({}, {"io_bytes": 100_001}):
                cases.append(Case(name, expected, limits, {"threads": 3}))
    check_reads(setting, cases)


@on(*ONE_AND_THREE)
def test_duplicates_sum_to_the_same_bits_in_any_order(setting, tmp_path):
    rng = np.random.default_rng(6)
    lines = [f"1 1 {value}\n" for value in (1e16, -1e16, 1.0)]
    files = {f"{i}.mtx": REAL + "1 1 3\n" + "".join(rng.permutation(lines)) for i in range(8)}
    check_reads(setting, saved(tmp_path, {k: (v, csr([[0.0]])) for k, v in files.items()}))


@on(*ONE_AND_THREE)
def test_a_pipe_is_read(setting, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=[CLEAN], daemon=True).start()
    check_reads(setting, [Case(pipe, MATRIX)])


@on(*ONE_AND_THREE)
def test_common_slips_are_read_with_a_warning(setting, tmp_path):
    def case(words, body, rows, warning, dtype=np.float64):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.mtx"
        path.write_text(banner(words) + body.replace(";", "\n"))
        return Case(path, csr(rows, dtype), options={"threads": 3}, warning=warning)

    _, both, real = None, "both triangles", "read as real"
    long = [[float(i - 9000) for i in range(20_000)] + [0.5]]
    cases = [
        case("coordinate float general", "1 1 1;1 1 2.5", [[2.5]], ""),
        case("coordinate integer general", "1 3 3;1 1 -7;1 2 2.5;1 3 4", [[-7, 2.5, 4]], real),
        case("coordinate unsigned-integer general", "1 2 2;1 1 inf;1 2 3", [[np.inf, 3]], real),
        case("array integer skew-symmetric", "2 2;0.5", [[_, -0.5], [0.5, _]], real),
        case("coordinate real symmetric", "2 2 3;1 2 5;2 1 5;1 1 1", [[1, 5], [5, _]], both),
        case("coordinate real skew-symmetric", "2 2 2;1 2 5;2 1 -5", [[_, 5], [-5, _]], both),
        case(
            "coordinate complex hermitian", "2 2 2;1 2 5 0;2 1 5 0", [[_, 5], [5, _]], both, complex
        ),
        case("coordinate real general", "1 2 2;1 1 1e308;1 2 1", [[1e308, 1]], "NA"),
        case("coordinate real general", "1 1 1;1 1 1.1e308", [[1.1e308]], ""),
    ]
    late = case("array integer general", ";".join(["1 20001", *map(str, long[0])]), long, real)
    check_reads(setting, [*also_tiny(cases), late, replace(late, limits={"io_bytes": 9000})])


@on(*ONE_AND_THREE)
def test_bad_text_is_refused_with_the_line_and_the_cause(setting, tmp_path):
    long = REAL + "90 90 90\n" + "".join(f"{i} {i} 1.0\n" for i in range(1, 91))
    late = long.replace("80 80 1.0", "80 80 x")
    integer = banner("coordinate integer general") + "1 1 1\n1 1 "
    symmetric = banner("coordinate real symmetric")
    cases = [
        ("", ["empty"]),
        ("3 3 1\n1 1 1\n", ["line 1", "no banner"]),
        (REAL + "% only comments\n", ["no size line"]),
        (banner("coordinate text general"), ["line 1", 'field "text"', "real"]),
        (banner("coordinate real"), ["line 1", "lacks its symmetry"]),
        (banner("array pattern general"), ["line 1", "pattern"]),
        (REAL + "3 3\n", ["line 2", "entry count"]),
        (REAL + "-3 3 1\n", ["line 2", 'row count "-3"']),
        (REAL + f"{2**64} 3 1\n", ["line 2", "row count"]),
        (REAL + f"{10**12} 3 1\n1 1 1\n", ["1000000000000 rows", "limit"]),
        (REAL + f"3 3 {10**15}\n1 1 1\n", ["line 2", "1000000000000000 entries"]),
        (gzip.compress(f"{REAL}3 3 {10**15}\n1 1 1\n".encode()), ["1000000000000000 entries"]),
        (banner("array real general") + f"{2**40} {2**40}\n", ["line 2", "2^63"]),
        (CLEAN.replace("1.5", "1,5"), ["line 4", '"1,5"', "decimal point"]),
        (CLEAN.replace("1 1 1.5", "1;1;1.5"), ["line 4", "semicolon"]),
        (CLEAN.replace("1.5", "1.5.2"), ["line 4", "not a number"]),
        (CLEAN.replace("1.5", "1e999"), ["line 4", "overflows"]),
        (CLEAN.replace("1.5", "1.5\0"), ["line 4", '"1.5?"']),
        (CLEAN.replace(" 1.5", ""), ["line 4", "lacks its value"]),
        (CLEAN.replace("1.5", "1.5 2"), ["line 4", "extra field"]),
        (CLEAN.replace("real", "pattern"), ["line 4", "extra field", "pattern"]),
        (CLEAN.replace("real", "complex"), ["line 4", "imaginary part"]),
        (CLEAN.replace("2 2 0", "0 2 0"), ["line 6", "row index 0", "counts from 1"]),
        (CLEAN.replace("2 2 0", "2 5 0"), ["line 6", "column index 5", "1 to 4"]),
        (CLEAN.replace("2 2 0", f"{2**64 + 1} 2 0"), ["line 6", "row index"]),
        (CLEAN.replace("2 2 0", "1.5 2 0"), ["line 6", "whole number"]),
        (CLEAN + "2 1 1\n", ["too many", "4 that line 3"]),
        (CLEAN.replace("3 4 4", "3 4 5"), ["too few", "4 of the 5"]),
        (banner("array real general") + "2 2\n" + "1\n" * 9, ["too many"]),
        (banner("array real general") + "2 2\n1\n2\n3\n", ["too few"]),
        (integer + f"{2**64}\n", ["line 3", '"real"']),
        (integer + f"{2**63}\n", ["line 3", "unsigned-integer"]),
        (symmetric + "2 3 0\n", ["line 2", "square"]),
        (symmetric + "2 2 2\n1 2 5\n2 1 6\n", ["both triangles", "row 1, column 2", "general"]),
        (symmetric + "2 2 3\n1 2 5\n2 1 5\n2 1 5\n", ["both triangles"]),
        (banner("coordinate complex hermitian") + "2 2 2\n1 2 5 1\n2 1 5 1\n", ["disagree"]),
        (banner("array real skew-symmetric") + "2 2\n0\n1\n0\n", ["diagonal", "awk"]),
        (banner("coordinate real skew-symmetric") + "2 2 1\n2 2 1\n", ["diagonal entry 2"]),
        (late, ["line 82", '"x"']),
        (late.replace("\n", "\r\n"), ["line 82"]),
        (late.replace("\n", "\r"), ["line 82"]),
        (gzip.compress(late.encode()), ["line 82"]),
        (gzip.compress(long.encode())[:-30], ["gzip", "truncated"]),
        (gzip.compress(long.encode())[:-2], ["gzip", "truncated"]),
        (gzip.compress(long.encode())[:-8] + bytes(8), ["gzip", "check"]),
    ]
    refusals = saved(tmp_path, {f"{i}.mtx": case for i, case in enumerate(cases)})
    check_reads(setting, [*refusals, *(Case(c.name, c.expected, TINY_LIMITS) for c in refusals)])


@on(*ONE_AND_THREE)
def test_other_kinds_of_file_are_refused_with_a_remedy(setting, tmp_path):
    scipy.io.hb_write(tmp_path / "a.rb", MATRIX.tocsc())
    (tmp_path / "clean.mtx").write_text(CLEAN)
    (tmp_path / "a.zarr").mkdir()
    (tmp_path / "a.zarr/zarr.json").write_text("{}")
    (tmp_path / "empty").mkdir()
    contents = {
        "a.00000": ("0 1 0 1\n0 1 9.5e+00\n", ["hypre's IJ", "awk"]),
        "a.txt": ("# Created by Octave 8\n1 1 1\n", ["Octave", "save -v7"]),
        "a.biom": ('{"id": "None", "format": "Biological"}', ["BIOM 1.0", "--to-hdf5"]),
        "a.rds": (gzip.compress(b"X\n\0\0\0\3"), ["RDS", "writeMM"]),
        "a.parquet": (b"PAR1\x15\4", ["Parquet"]),
        "noise": (bytes(range(255, 0, -1))[9:], ["the file is binary"]),
        "noise.csv": (bytes(range(256)), ["the file is binary"]),
    }
    others = {
        "a.rb": ["Rutherford-Boeing", "hb_read"],
        "a.zarr": ["Zarr", "read_zarr"],
        "empty": ["folder"],
        "absent.mtx": ["No such file"],
        "absent.h5:/X": ["No such file"],
        "clean.mtx:/X": ["not HDF5"],
    }
    cases = [Case(tmp_path / name, parts) for name, parts in others.items()]
    (tmp_path / "endless").write_bytes(gzip.compress(b"%" * 30_000_000, 1))
    cases.append(Case(tmp_path / "endless", ["line", "16 MiB"], options={"threads": 1}))
    check_reads(setting, [*saved(tmp_path, contents), *cases])
