"""The Python package on CuPy's and PyTorch's matrices."""

import numpy as np
import pytest
import scipy.sparse as sp
from launch import Setting
from named import counts, same

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* beta state", "ignore:Sparse invariant")


class CuPy:
    backend = "gpu"

    def __init__(self):
        self.module = pytest.importorskip("cupy", reason="CuPy is not installed")
        self.sparse = pytest.importorskip("cupyx.scipy.sparse")

    def there(self, matrix):
        return self.sparse.csr_matrix(matrix)

    def dense(self, array):
        return self.module.asarray(array)

    def back(self, matrix):
        assert isinstance(matrix, self.sparse.csr_matrix)
        return matrix.get()

    def transposed(self, matrix):
        return matrix.T

    def values(self, matrix):
        return matrix.data

    def own_stream(self):
        return self.module.cuda.Stream(non_blocking=True)


class PyTorch:
    def __init__(self, device):
        self.module = pytest.importorskip("torch", reason="PyTorch is not installed")
        self.device, self.backend = device, "cpu" if device == "cpu" else "gpu"

    def there(self, matrix):
        indices = (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64))
        arrays = map(self.dense, (*indices, matrix.data))
        return self.module.sparse_csr_tensor(*arrays, matrix.shape)

    def dense(self, array):
        return self.module.tensor(array, device=self.device)

    def back(self, matrix):
        assert (matrix.layout, matrix.device.type) == (self.module.sparse_csr, self.device)
        arrays = (matrix.values(), matrix.col_indices(), matrix.crow_indices())
        return sp.csr_matrix(tuple(array.cpu().numpy() for array in arrays), tuple(matrix.shape))

    def transposed(self, matrix):
        return matrix.t()

    def values(self, matrix):
        return matrix.values()

    def own_stream(self):
        return self.module.cuda.stream(self.module.cuda.Stream())


ON_GPU = [pytest.param(name, marks=pytest.mark.gpu) for name in ("cupy", "cuda")]


@pytest.fixture(params=["cpu", *ON_GPU])
def kind(request):
    Setting("cpu" if request.param == "cpu" else "gpu").require()
    return CuPy() if request.param == "cupy" else PyTorch(request.param)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_products_keep_the_kind(rg, kind, dtype):
    a, b = counts(40, 30).astype(dtype), counts(30, 50, 1).astype(dtype)
    x, y = kind.there(a), kind.there(b)
    options = {"backend": kind.backend}
    c = kind.back(rg.matmul(x, y, **options))
    assert (c.dtype, same(c, a @ b)) == (dtype, True)
    assert same(kind.back(rg.matmul(x, b, **options)), a @ b)
    assert same(kind.back(rg.matmul(kind.transposed(x), x, **options)), a.T @ a)
    assert same(kind.back(rg.matmul(x, kind.transposed(x), x, **options)), a @ a.T @ a)
    plan = rg.Plan(x, y, **options)
    first, second = plan(x, y), plan(kind.there(2 * a), y)
    assert same(kind.back(first), a @ b)
    assert same(kind.back(second), 2 * a @ b)


def test_patterns_and_empty_results(rg, kind):
    a = counts(9, 9, density=0.2).astype(bool)
    x = kind.there(a)
    assert same(kind.back(rg.matmul(x, x, semiring="or-and", backend=kind.backend)), a @ a)
    assert kind.back(rg.matmul(x, x, drop=99, backend=kind.backend)).nnz == 0


def test_applications_and_files(rg, kind, tmp_path):
    a = counts(20, 20)
    options = {"k": 3, "metric": "dot", "backend": kind.backend}
    expected = rg.neighbors(a, **options)
    assert same(kind.back(rg.neighbors(kind.there(a), **options)), expected)
    assert same(kind.back(rg.neighbors(kind.dense(a.toarray()), **options)), expected)
    pairs = sp.csr_matrix(np.kron(np.eye(2), np.ones((2, 2))))
    assert rg.cluster(kind.there(pairs), backend=kind.backend).tolist() == [0, 0, 1, 1]
    rg.write(tmp_path / "a.h5", kind.there(a))
    assert same(rg.read(tmp_path / "a.h5"), a)


@pytest.mark.parametrize("kind", ON_GPU, indirect=True)
def test_work_queued_on_the_callers_stream_comes_first(rg, kind):
    a = counts(50, 50)
    with kind.own_stream():
        x, busy = kind.there(a), kind.dense(np.ones((4096, 4096)))
        rg.matmul(x, x)
        for _ in range(20):
            busy @ busy
        values = kind.values(x)
        values *= 2
        assert same(kind.back(rg.matmul(x, x)), 4 * a @ a)


@pytest.mark.parametrize("kind", ON_GPU, indirect=True)
def test_a_result_is_complete_on_return(rg, kind):
    """Its last kernel takes milliseconds, so it outlasts the Python that runs beside it."""
    a = sp.csr_matrix(np.ones((40, 100000)))
    x, y = kind.there(a), kind.there(a.T.tocsr())
    for more in ({}, {"type": "i64"}):
        c = rg.matmul(x, y, reproducible=True, **more)
        assert (kind.values(c) == 100000).all()
        assert np.array_equal(kind.back(c).indptr, np.arange(41) * 40)


@pytest.mark.parametrize("kind", ON_GPU[:1], indirect=True)
def test_cupy_arrays_stay_arrays(rg, kind):
    if not hasattr(kind.sparse, "csr_array"):
        pytest.skip("this CuPy has no sparse arrays")
    a = counts(9, 9)
    x = kind.sparse.csr_array(kind.there(a))
    c = rg.matmul(x.T, x)
    assert isinstance(c, kind.sparse.csr_array)
    assert same(c.get(), a.T @ a)


def test_a_tensor_that_wants_gradients_is_refused(rg):
    x = PyTorch("cpu").there(counts(3, 3)).requires_grad_()
    with pytest.raises(ValueError, match="detach"):
        rg.matmul(x, x, backend="cpu")
