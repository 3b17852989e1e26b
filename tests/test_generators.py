"""The gen: matrices."""

import functools

import numpy as np
import scipy.sparse as sp
from formats import ONE_AND_THREE, Case, also_tiny, check_reads
from harness import Job, Status, run
from launch import Setting, on


def kronecker(factors):
    return functools.reduce(sp.kron, factors)


def canonical(matrix):
    matrix = sp.csr_matrix(matrix)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def poisson(n, dimensions):
    line = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
    axes = range(dimensions)
    return canonical(sum(kronecker(line if a == b else np.eye(n) for b in axes) for a in axes))


def stencil27(n):
    near = np.eye(n) + np.eye(n, k=1) + np.eye(n, k=-1)
    return canonical(27 * sp.identity(n**3) - kronecker([near] * 3))


def generated(names, setting=ONE_AND_THREE[0]):
    results = run(setting, [Job(name, [f"gen:{name}"], {"threads": 1}) for name in names])
    assert all(result.status == Status.OK for result in results.values()), results
    return [results[name].matrix for name in names]


@on(*ONE_AND_THREE)
def test_meshes_are_the_usual_laplacians(setting):
    cases = [Case("gen:poisson2d,n=0", sp.csr_matrix((0, 0)))]
    for n in (1, 2, 5):
        cases.append(Case(f"gen:poisson2d,n={n}", poisson(n, 2)))
        cases.append(Case(f"gen:poisson3d,n={n}", poisson(n, 3)))
        cases.append(Case(f"gen:stencil27,n={n}", stencil27(n)))
    check_reads(setting, also_tiny(cases))


def box_order(points, boxes):
    """`points` holds each point's usual row, indexed by z, y and x."""
    if boxes == 1 or points.size == 0:
        return points.ravel()
    axis, lower = np.argmax(points.shape), boxes // 2
    halves = np.split(points, [(points.shape[axis] + 1) * lower // boxes], axis)
    return np.concatenate([box_order(halves[0], lower), box_order(halves[1], boxes - lower)])


def test_blocks_renumber_a_mesh_box_by_box():
    cases = []
    for n, boxes in ((6, 8), (7, 5), (5, 64), (2, 100), (1, 3)):
        meshes = [("poisson2d", poisson(n, 2), 2), ("poisson3d", poisson(n, 3), 3)]
        for name, matrix, dimensions in (*meshes, ("stencil27", stencil27(n), 3)):
            order = box_order(np.arange(n**dimensions).reshape([n] * dimensions), boxes)
            expected = canonical(matrix[order][:, order])
            cases.append(Case(f"gen:{name},n={n},blocks={boxes}", expected))
    check_reads(Setting(ranks=3), cases)


def test_random_matrices_follow_their_parameters():
    dense, banded, uniform, crowded, wide, other_seed = generated(
        [
            "dense,n=5,cols=7",
            "banded,n=9,width=2",
            "uniform,n=2e3,cols=100,degree=10",
            "uniform,n=2000,cols=10,degree=9",
            "uniform,n=3,cols=5000000000,degree=40",
            "uniform,n=2e3,cols=100,degree=10,seed=2",
        ]
    )
    assert dense.shape == (5, 7)
    assert dense.nnz == 35
    assert np.array_equal(banded.toarray() > 0, abs(np.subtract.outer(range(9), range(9))) <= 2)
    for matrix, degree in ((uniform, 10), (crowded, 9)):
        assert set(np.diff(matrix.indptr)) == {degree}
        hits = np.bincount(matrix.indices, minlength=matrix.shape[1])
        assert abs(hits - hits.mean()).max() < 5 * np.sqrt(hits.mean())
        assert matrix.data.min() > 0
        assert matrix.data.max() <= 1
        assert abs(matrix.data.mean() - 0.5) < 0.01
    assert wide.nnz == 120
    assert wide.indices.max() > 2**32
    assert not np.array_equal(uniform.indices, other_seed.indices)


def test_rmat_fills_the_quadrants_in_proportion():
    whole, odd = generated(["rmat,n=4096,degree=8,a=0.4,b=0.3,c=0.2", "rmat,n=3000,degree=8"])
    halves = (slice(2048), slice(2048, None))
    shares = [whole[rows, cols].sum() / whole.sum() for rows in halves for cols in halves]
    assert np.allclose(shares, [0.4, 0.3, 0.2, 0.1], atol=0.015)
    # Each edge adds a value whose mean is one half.
    assert odd.shape == (3000, 3000)
    assert abs(odd.sum() / (3000 * 8) - 0.5) < 0.01


def test_random_matrices_are_the_same_on_any_ranks_and_threads():
    names = ["dense,n=150", "banded,n=2000", "uniform,n=2000", "rmat,n=3000", "rmat,n=1"]
    cases = [
        Case(f"gen:{name}", matrix, options={"threads": 2})
        for name, matrix in zip(names, generated(names))
    ]
    check_reads(Setting(ranks=3), cases)


def test_random_matrices_never_change():
    uniform, rmat = generated(["uniform,n=2,cols=1000,degree=3", "rmat,n=100,degree=4"])
    assert uniform.indices.tolist() == [426, 693, 971, 341, 609, 938]
    assert (uniform.data[0], rmat.nnz, rmat.indices.sum()) == (0.8062073084370033, 343, 10617)


@on(*ONE_AND_THREE)
def test_bad_names_are_refused(setting):
    causes = {
        "": ["unknown generator", "poisson2d"],
        "poisson,n=4": ['"poisson"', "stencil27"],
        "poisson2d": ["size is missing"],
        "poisson2d,n": ["needs a value"],
        "poisson2d,n=4,seed=1": ['unknown key "seed"', "takes: n"],
        "poisson2d,n=4,n=5": ["twice"],
        "poisson2d,n=-4": ["whole number"],
        "poisson2d,n=4.5": ["whole number"],
        "poisson2d,n=4k": ["whole number"],
        "poisson3d,n=4,blocks=0": ["blocks must be from 1"],
        "poisson3d,n=1e7": ["2^63"],
        "poisson2d,n=1e6": ["limit"],
        "dense,n=1e8": ["memory"],
        "uniform,n=4,degree=5": ["more than the 4 columns"],
        "rmat,n=4,a=0.9": ["less than 1"],
        "rmat,n=4,a=nan": ["between 0 and 1"],
    }
    check_reads(setting, [Case(f"gen:{name}", parts) for name, parts in causes.items()])
