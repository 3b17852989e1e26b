"""The Python package across ranks, with mpi4py."""

import pytest
from package import script

START = """
import sys, numpy as np, pytest, scipy.sparse as sp
from mpi4py import MPI
import rowgemm

comm = MPI.COMM_WORLD.Dup()
how = {"comm": comm, "backend": sys.argv[1]}
alone = {"backend": sys.argv[1]}
rng = np.random.default_rng(0)
a = sp.csr_array(rng.integers(1, 9, (12, 12)) * (rng.random((12, 12)) < 0.25) * 1.0)
mine = slice(*[0, 7, 7, 12][comm.rank : comm.rank + 2])

def same(x, y):
    return x.shape == y.shape and np.allclose(x.toarray(), y.toarray())

def whole(rows):
    return sp.vstack(comm.allgather(rows))
"""


def across_ranks(text, backend, folder):
    pytest.importorskip("mpi4py", reason="mpi4py is not installed")
    ending = "\ncomm.Free()\nif MPI.COMM_WORLD.rank == 0: print('done')"
    assert script(START + text + ending, backend, cwd=folder, ranks=3) == "done\n"


def test_each_rank_passes_and_gets_its_own_rows(backend, tmp_path):
    text = """
b = a[mine]
assert same(rowgemm.matmul(b, b.tocsc(), mask=b, **how), ((a @ a) * a.astype(bool))[mine])
assert same(whole(rowgemm.matmul(b, b, transpose_a=True, **how)), a.T @ a)
assert same(rowgemm.matmul(b, b, transpose_a=True, local_rows=b.shape[0], **how), (a.T @ a)[mine])
assert same(rowgemm.Plan(b, b, **how)(2 * b, b), 2 * (a @ a)[mine])
near = {"k": 2, "metric": "jaccard"}
assert same(rowgemm.neighbors(b, **near, **how), rowgemm.neighbors(a, **near, **alone)[mine])
labels = rowgemm.cluster(a, inflation=3, reproducible=True, **alone)
assert labels.max() > 0
assert list(rowgemm.cluster(b, inflation=3, reproducible=True, **how)) == list(labels[mine])

names = list("abcdefghijkl")
rowgemm.write("a.h5", b, row_names=names[mine], column_names=names, comm=comm)
rows, row_names, column_names = rowgemm.read("a.h5", names=True, comm=comm)
even = slice(4 * comm.rank, 4 * comm.rank + 4)
assert same(rows, a[even]) and (row_names, column_names) == (names[even], names)
"""
    across_ranks(text, backend, tmp_path)


def test_one_ranks_fault_is_every_ranks_exception(tmp_path):
    text = """
b, last = a[mine], comm.rank == 2
with pytest.raises(TypeError, match="a dense ndarray"):
    rowgemm.matmul(b.toarray() if last else b, b, **how)
with pytest.raises(ValueError, match="from 1"):
    rowgemm.matmul(b, b, top_k=0 if last else 1, **how)
with pytest.raises(ValueError, match="different options"):
    rowgemm.matmul(b, b, top_k=1 + last, **how)
with pytest.raises(ValueError, match="differ in cols"):
    rowgemm.matmul(b.T, b, **how)
with pytest.raises(ValueError, match="has the weight -"):
    rowgemm.cluster(-b if last else b, **how)
with pytest.raises(ZeroDivisionError if last else KeyboardInterrupt):
    rowgemm.cluster(b, progress=lambda step: 1 / (not last), **how)
assert same(rowgemm.matmul(b, b, threads=1 + last, **how), (a @ a)[mine])
assert same(rowgemm.matmul(b, b, **how), (a @ a)[mine])
"""
    across_ranks(text, "cpu", tmp_path)


def test_a_rank_that_never_calls_makes_the_others_time_out(tmp_path):
    text = """
if comm.rank == 0:
    with pytest.raises(RuntimeError, match="timed out after 1 seconds"):
        rowgemm.matmul(a[mine], a[mine], timeout=1, **how)
MPI.COMM_WORLD.Barrier()
if comm.rank > 0:
    comm.Ibarrier().Wait()  # ends the one that rank 0 left
MPI.COMM_WORLD.Barrier()
"""
    across_ranks(text, "cpu", tmp_path)
