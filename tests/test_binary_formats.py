"""SciPy's .npz, NumPy's .npy, PETSc's binary format and MATLAB 5."""

import json
import zipfile

import numpy as np
import scipy.io
import scipy.sparse as sp
from formats import (
    ONE_AND_THREE,
    TINY_LIMITS,
    Case,
    also_tiny,
    check_reads,
    difference,
    fully_stored,
    needs,
    retyped,
)
from harness import Job, Status, run
from launch import on
from matrices import DTYPES, random_matrix

A = random_matrix(np.random.default_rng(1), 6, 8, 0.4)
WHOLE = retyped(sp.csr_matrix(np.ceil(abs(A.toarray()) * 9)), np.int64)
COMPLEX = A * (1 + 2j)
DENSE = A.toarray()


def petsc(matrix, integer=">i4", value=">f8"):
    head = [1211216, *matrix.shape, matrix.nnz, *np.diff(matrix.indptr), *matrix.indices]
    return np.array(head, integer).tobytes() + matrix.data.astype(value).tobytes()


class Files:
    """Makes cases under new names that say nothing of the format."""

    def __init__(self, folder):
        self.folder, self.count = folder, 0

    def case(self, expected, save, inside="", **options):
        self.count += 1
        with open(self.folder / str(self.count), "wb") as file:
            file.write(save) if isinstance(save, bytes) else save(file)
        return Case(f"{self.folder}/{self.count}{inside}", expected, options=options)


@on(*ONE_AND_THREE)
def test_npz_in_every_format_and_type(setting, tmp_path):
    needs("libarchive")
    files = Files(tmp_path)

    def saved(matrix, expected, **how):
        return files.case(expected, lambda file: sp.save_npz(file, matrix, **how))

    def by_hand(expected, **changes):
        arrays = {"data": A.data, "indices": A.indices, "indptr": A.indptr, "shape": A.shape}
        return files.case(expected, lambda file: np.savez(file, **{**arrays, **changes}))

    cases = [saved(sp.csr_array(A).asformat(form), A) for form in ("csr", "csc", "coo", "dia")]
    cases += [saved(retyped(WHOLE, t), WHOLE) for t in (np.int8, np.uint16, np.int32, np.uint32)]
    cases += [saved(retyped(WHOLE, t), retyped(WHOLE, t)) for t in DTYPES.values()]
    cases += [
        saved(COMPLEX, COMPLEX, compressed=False),
        saved(A.tobsr((3, 2)), A.tobsr((3, 2)).tocsr().sorted_indices()),
        saved(sp.csr_matrix((0, 3)), sp.csr_matrix((0, 3))),
        by_hand(A, data=A.data.astype(">f8"), indices=A.indices.astype(">u2")),
        by_hand(A, format="csr"),
        by_hand(["indices.npy[0] is 8", "8 columns"], indices=np.r_[8, A.indices[1:]]),
        by_hand(["indices.npy must hold integers"], indices=A.indices * 1.0),
        by_hand(["data.npy has length 2"], data=[1, 2]),
        by_hand(["indptr.npy has length 7"], shape=(7, 8), format="csr"),
        by_hand(["square"], shape=(6, 6)),
        by_hand(["data.npy must hold"], data=A.data.astype(object)),
        by_hand(["none of csr"], format="lil"),
        files.case(["save_npz"], lambda file: np.savez(file, DENSE)),
    ]
    stored = saved(A, A, compressed=False)
    with open(stored.name, "rb") as file:
        content = file.read()
    cases.append(files.case(["damaged"], content.replace(A.data[-1:].tobytes(), bytes(8))))
    cases.append(files.case(["truncated"], content[:-400]))
    check_reads(setting, also_tiny(cases))


@on(*ONE_AND_THREE)
def test_npy_and_petsc(setting, tmp_path):
    files = Files(tmp_path)
    vector = np.array([1211214, 1], ">i4").tobytes() + bytes(8)
    dense = np.array([1211216, *A.shape, -1], ">i4").tobytes() + DENSE.astype(">f8").tobytes()
    beyond = A.copy()
    beyond.indices[-1] = 8
    long = random_matrix(np.random.default_rng(2), 300, 300, 0.4)
    cases = [
        files.case(fully_stored(DENSE), lambda file: np.save(file, DENSE)),
        files.case(A, lambda file: np.save(file, np.asfortranarray(DENSE)), **{"skip-zeros": True}),
        files.case(["1 dimensions"], lambda file: np.save(file, A.data)),
        files.case(A, petsc(A)),
        files.case(A, petsc(A) + vector),
        files.case(A, petsc(A, ">i8")),
        files.case(COMPLEX, petsc(COMPLEX, value=">c16") + vector),
        files.case(retyped(A, np.float32), petsc(A, value=">f4")),
        files.case(fully_stored(DENSE), dense),
        files.case(["truncated"], petsc(A)[:-3]),
        files.case(["truncated"], petsc(A)[:9]),
        files.case(["cannot hold"], np.array([1211216, 2**31 - 1, 1, 1], ">i4").tobytes()),
        files.case(["add up to more"], petsc(A)[:19] + b"\x08" + petsc(A)[20:]),
        files.case(["is 8", "8 columns"], petsc(beyond)),
        files.case(["starts with a vector"], vector),
    ]
    check_reads(setting, [*also_tiny(cases), files.case(long, petsc(long), threads=3)])


@on(*ONE_AND_THREE)
def test_matlab_5_and_7(setting, tmp_path):
    needs("matio")
    files = Files(tmp_path)

    def saved(expected, variables, inside="", packed=True):
        def save(file):
            scipy.io.savemat(file, variables, do_compression=packed)

        return files.case(expected, save, inside)

    pattern, single = retyped(A, bool), (DENSE * 1j).astype(np.complex64)
    cases = [
        saved(A, {"name": "text", "b": DENSE, "A": A}),
        saved(COMPLEX, {"A": COMPLEX}, packed=False),
        saved(pattern, {"A": pattern}),
        saved(A, {"Problem": {"Zeros": WHOLE * 1.0, "A": A, "id": 3, "title": "x"}}),
        saved(A, {"s": {"t": {"B": A}}, "C": COMPLEX}, ":/s/t/B"),
        saved(fully_stored(DENSE), {"D": DENSE}),
        saved(fully_stored(single), {"D": single}),
        saved(fully_stored(WHOLE.toarray()), {"D": WHOLE.toarray().astype(np.int16)}),
        saved(sp.csr_matrix((3, 4)), {"Z": sp.csr_matrix((3, 4))}),
        saved(["several", "/A, /B"], {"A": A, "B": A}),
        saved(["no matrix at /B", "/A"], {"A": A}, ":/B"),
        saved(["no matrix"], {"name": "text"}),
    ]
    with open(cases[0].name, "rb") as file:
        content = file.read()
    cases.append(files.case(["truncated"], content[:-9]))
    cases.append(files.case(["damaged"], content[:-1] + bytes([content[-1] ^ 1])))
    check_reads(setting, also_tiny(cases))


@on(*ONE_AND_THREE)
def test_npz_and_petsc_are_written_whole_or_in_batches(setting, tmp_path):
    rng = np.random.default_rng(3)
    matrices = {kind: random_matrix(rng, 9, 7, 0.4, kind) for kind in DTYPES}
    matrices["empty"] = sp.csr_matrix((2, 3))
    factor = retyped(random_matrix(rng, 400, 400, 0.04) > 0, np.float64)
    jobs, budget = [], "250K" if setting.ranks == 1 else "160K"
    for form in ("npz", "petsc"):
        options = {"format": form, "verify": True}
        for name, matrix in matrices.items():
            jobs.append(Job(f"{name}.{form}", [matrix], options))
        jobs.append(Job(f"wide.{form}", [matrices["f64"]], {"format": form}, limits=TINY_LIMITS))
        jobs.append(Job(f"product.{form}", [factor, factor], {**options, "memory": budget}))
    for job in jobs:
        job.output = tmp_path / job.name
    results = run(setting, jobs)
    assert all(result.status == Status.OK for result in results.values()), results
    assert max(results["product.npz"].each("batches")) > 1
    product = (factor @ factor).sorted_indices()
    for name, matrix in {**matrices, "wide": matrices["f64"], "product": product}.items():
        assert difference(sp.load_npz(tmp_path / f"{name}.npz"), matrix) is None
        assert zipfile.ZipFile(tmp_path / f"{name}.npz").testzip() is None
        integer, value = ">i8" if name == "wide" else ">i4", ">c16" if name[0] == "c" else ">f8"
        assert (tmp_path / f"{name}.petsc").read_bytes() == petsc(matrix, integer, value), name
    assert json.loads(np.load(tmp_path / "f64.npz")["provenance"].item())["format_version"] == 1
    needs("libarchive")
    check_reads(setting, [Case(tmp_path / f"{name}.npz", m) for name, m in matrices.items()])
