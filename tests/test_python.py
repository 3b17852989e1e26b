"""The Python package on SciPy's matrices, in one process."""

import gc
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from launch import has_component, rowgemm
from named import counts, same
from package import PATH, require, script

FORMATS = ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"]
RESULT_TYPES = {"i1": "i8", "u4": "i8", "i8": "i8", **{t: t for t in ("f4", "f8", "c8", "c16")}}


def array(rows, cols, seed=0):
    return sp.csr_array(counts(rows, cols, seed))


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_any_chain_of_any_formats_equals_scipy(rg, data):
    sizes = data.draw(st.lists(st.integers(1, 7), min_size=3, max_size=5))
    dtype = data.draw(st.sampled_from(sorted(RESULT_TYPES)))
    kind = data.draw(st.sampled_from([sp.csr_array, sp.csr_matrix]))
    flags = {name: data.draw(st.booleans()) for name in ("transpose_a", "transpose_b")}
    plain = [array(*shape, seed) for seed, shape in enumerate(zip(sizes, sizes[1:]))]
    expected = np.linalg.multi_dot([each.toarray() for each in plain])
    for end, flag in zip((0, -1), flags.values()):
        plain[end] = plain[end].T if flag else plain[end]
    *operands, mask = (
        kind(each.astype(dtype)).asformat(data.draw(st.sampled_from(FORMATS)))
        for each in [*plain, array(sizes[0], sizes[-1], 9)]
    )
    if data.draw(st.booleans()):
        flags["mask"] = mask
        expected = expected * stored(mask)
    c = rg.matmul(*operands, backend="cpu", **flags)
    assert (type(c), c.dtype, c.indices.dtype) == (kind, RESULT_TYPES[dtype], np.int32)
    assert np.array_equal(c.toarray(), expected)


def stored(matrix):
    """A block format stores zeros, and a mask counts those."""
    pattern = matrix.tocsr().copy()
    pattern.data = np.ones(pattern.nnz, bool)
    return pattern.toarray()


def test_operands_may_be_unsorted_strided_or_wide_and_stay_as_they_were(rg, backend):
    values = np.arange(1.0, 9.0)[::2]
    a = sp.csr_array((values, np.array([2, 0, 2, 1]), np.array([0, 3, 3, 4])), shape=(3, 3))
    wide = sp.csr_array(([2.0, 3.0], [5, 2**40 - 1], [0, 1, 1, 2]), shape=(3, 2**40))
    c = rg.matmul(a, wide, backend=backend)
    assert (c.shape, list(c.indices), list(c.data)) == ((3, 2**40), [5, 2**40 - 1], [6, 18])
    assert (list(a.indices), list(a.data)) == ([2, 0, 2, 1], [1, 3, 5, 7])


def test_a_transpose_is_lent_as_it_lies(rg, backend, monkeypatch):
    x = array(30, 8)
    expected = x.T @ x, x @ x.T, x @ x.T @ x
    monkeypatch.setattr(sp.csc_array, "tocsr", None)
    found = [rg.matmul(*each, backend=backend) for each in ((x.T, x), (x, x.T), (x, x.T, x))]
    monkeypatch.undo()
    assert all(map(same, found, expected))


@pytest.mark.parametrize("shape", [(0, 3, 2), (3, 0, 2), (3, 2, 0), (3, 2, 4)])
def test_empty_matrices(rg, backend, shape):
    c = rg.matmul(sp.csr_array(shape[:2]), sp.csr_array(shape[1:]), backend=backend)
    assert (c.shape, c.nnz) == (shape[::2], 0)


def test_a_stored_false_is_no_entry(rg, backend):
    a = sp.csr_array((np.array([True, False, True]), [0, 1, 1], [0, 2, 3]), shape=(2, 2))
    c = rg.matmul(a, a, semiring="or-and", backend=backend)
    assert (c.dtype, c.nnz, a.nnz) == (bool, 2, 3)


def test_options_take_python_values(rg, backend):
    a = sp.csr_array(counts(6, 6, density=1))
    options = {"top_k": np.int64(1), "no_diagonal": np.True_, "drop": None, "memory": 2**30}
    c = rg.matmul(a, a, type=np.float32, backend=backend, **options)
    square = (a @ a).toarray() * (1 - np.eye(6))
    assert (c.dtype, list(c.data)) == (np.float32, list(square.max(axis=1)))


A = array(4, 4)


@pytest.mark.parametrize(
    ("operands", "options", "error", "part"),
    [
        ((A,), {}, TypeError, "at least two"),
        ((A, None), {}, TypeError, "None"),
        ((A, np.eye(4)), {}, TypeError, "a dense ndarray"),
        ((A, A.astype(np.longdouble)), {}, TypeError, "not supported"),
        ((A, array(5, 4)), {}, ValueError, "4 x 4 and operand 2 is 5 x 4"),
        ((A, "absent.h5"), {}, ValueError, "absent.h5"),
        ((A, A), {"topk": 1}, TypeError, "top_k"),
        ((A, A), {"inflation": 2}, TypeError, "unknown option"),
        ((A, A), {"top_k": 0}, ValueError, "from 1"),
        ((A, A), {"memory": 1}, MemoryError, "memory"),
        ((A, A), {"comm": 0}, TypeError, "mpi4py"),
    ],
)
def test_errors_are_exceptions(rg, operands, options, error, part):
    with pytest.raises(error, match=part):
        rg.matmul(*operands, backend="cpu", **options)
    assert same(rg.matmul(A, A, backend="cpu"), A @ A)


@pytest.mark.parametrize(("name", "at", "value"), [("indptr", -1, 99), ("indices", 0, 4)])
def test_a_damaged_matrix_is_refused(rg, name, at, value):
    a = A.copy()
    getattr(a, name)[at] = value
    with pytest.raises(ValueError, match=r"lengths|has column 4"):
        rg.matmul(a, a, backend="cpu")


def test_warnings_point_at_the_caller(rg):
    with pytest.warns(rg.RowgemmWarning, match="longest paths") as said:
        rg.matmul(A, A, semiring="min-plus", top_k=1, backend="cpu")
    assert [warning.filename for warning in said] == [__file__]


def test_a_library_that_cannot_be_loaded_is_named_with_a_remedy(tmp_path):
    require()
    shutil.copytree(PATH / "rowgemm", tmp_path / "rowgemm")
    (tmp_path / "rowgemm/librowgemm-bridge.so").write_text("")
    text = """
        try:
            import rowgemm
        except ImportError as error:
            print(error)
    """
    printed = script(text, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)})
    assert str(tmp_path / "rowgemm/librowgemm-bridge.so") in printed
    assert "LD_PRELOAD" in printed


def test_a_fall_back_to_the_cpu_is_told_once_and_can_be_refused(tmp_path):
    text = """
        import warnings, rowgemm
        a = rowgemm.read("gen:dense,n=2")
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            rowgemm.matmul(a, a), rowgemm.matmul(a, a)
        print([str(warning.message)[:13] for warning in said])
        try:
            rowgemm.matmul(a, a, backend="gpu")
        except RuntimeError as error:
            print(error)
    """
    printed = script(text, cwd=tmp_path, env={"CUDA_VISIBLE_DEVICES": ""})
    assert printed.startswith("['using the CPU']\ncannot use the gpu backend")


def test_a_result_outlives_its_context_and_can_be_changed(rg, backend):
    a = array(300, 300)
    c = rg.matmul(a, a, backend=backend)
    data = c.data
    rg.release()
    rg.matmul(a, a.T, backend=backend)
    c *= 2
    assert same(pickle.loads(pickle.dumps(c)), 2 * (a @ a))
    del c
    gc.collect()
    assert data.sum() == 2 * (a @ a).sum()


def test_dropped_results_give_their_memory_back(rg, backend):
    a = array(200, 200)
    for _ in range(30):  # a result takes 480 kB
        assert rg.matmul(a, a, backend=backend, threads=1, memory="12M").nnz == 200**2


def test_a_plan_takes_new_values_and_refuses_other_patterns(rg, backend):
    a, p = array(9, 9), array(9, 4, 1)
    plan = rg.Plan(p.T, a, p, backend=backend)
    first, second = plan(p.T, a, p), plan((2 * p).T, 3 * a, p)
    assert same(first, p.T @ a @ p)
    assert same(second, 6 * first)
    with pytest.raises(ValueError, match="pattern"):
        plan(p.T, array(9, 9, 2), p)
    with pytest.raises(ValueError, match="CSC"):
        plan(p.T.tocsr(), a, p)
    with pytest.raises(TypeError, match="3 operands"):
        plan(a, p)
    mask = array(9, 9, 3)
    masked = rg.Plan(a, a, mask=mask.copy(), backend=backend)
    gc.collect()
    assert same(masked(a, 2 * a), 2 * (a @ a) * mask.astype(bool))
    rg.release()
    with pytest.raises(ValueError, match="released"):
        plan(p.T, a, p)


@pytest.mark.parametrize("name", ["m.h5", "m.h5ad", "m.mtx.gz", "m.npz", "m.petsc"])
def test_files_read_back(rg, tmp_path, name):
    if name == "m.npz" and not has_component("libarchive"):
        pytest.skip("this build has no libarchive")
    a = array(5, 3)
    rg.write(tmp_path / name, a.tocsc(), format="petsc" if name == "m.petsc" else None)
    assert same(rg.read(tmp_path / name), a)


def test_names_are_written_and_read(rg, tmp_path):
    rows, cols = ["β", "=1", "a b"], ["x", "y"]
    rg.write(tmp_path / "m.h5ad", array(3, 2), row_names=rows, column_names=np.array(cols))
    assert rg.read(tmp_path / "m.h5ad", names=True)[1:] == (rows, cols)
    assert rg.read("gen:dense,n=2", names=True)[1:] == (None, None)
    with pytest.raises(ValueError, match="2 names for 3 rows"):
        rg.write(tmp_path / "m.h5ad", array(3, 2), row_names=cols)
    with pytest.raises(ValueError, match="NUL"):
        rg.write(tmp_path / "m.h5ad", array(3, 2), column_names=["a\0b", "c"])


def test_a_reordered_file_is_read_in_its_original_order(rg, tmp_path):
    if not has_component("pt-scotch"):
        pytest.skip("this build has no PT-Scotch")
    mesh = "gen:uniform,n=300,degree=3"
    rowgemm("reorder", mesh, tmp_path / "local.h5")
    assert same(rg.read(tmp_path / "local.h5"), rg.read(mesh))


def test_a_misfit_of_csc_operands_is_told_in_the_callers_shapes(rg):
    a, b = array(10, 4).tocsc(), array(10, 7).tocsc()
    with pytest.raises(ValueError, match=r"1 and 2 do not fit: \(10, 4\) times \(10, 7\)$"):
        rg.matmul(a, b, backend="cpu")
    assert same(rg.matmul(a, b, transpose_a=True, backend="cpu"), a.T @ b)


@pytest.mark.skipif(sys.version_info < (3, 10), reason="an interrupt can skip a with's exit in 3.9")
def test_ctrl_c_at_any_moment_leaves_the_library_free(tmp_path):
    text = """
        import random, signal, sys, rowgemm
        from rowgemm._handles import turn
        def calls():
            while True:
                rowgemm.matmul(a, a, backend="cpu")
        def press(_, frame):
            while frame and frame.f_code is not calls.__code__:
                frame = frame.f_back
            if frame:
                raise KeyboardInterrupt
        # Python drops an interrupt in a finalizer, so the timer repeats. Other errors show.
        sys.unraisablehook = lambda u: u.exc_type is KeyboardInterrupt or print(u.exc_value)
        signal.signal(signal.SIGALRM, press)
        a, moments = rowgemm.read("gen:dense,n=8"), random.Random(0)
        for _ in range(1500):
            try:
                signal.setitimer(signal.ITIMER_REAL, moments.uniform(1e-4, 1e-3), 1e-3)
                calls()
            except KeyboardInterrupt:
                assert not turn.lock.locked()
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(rowgemm.matmul(a, a, backend="cpu").nnz)
    """
    assert script(text, cwd=tmp_path) == "64\n"


def test_threads_take_turns(rg):
    operands = [array(60, 60, seed) for seed in range(40)]
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda a: rg.matmul(a, a.T, backend="cpu").sum(), operands))
    assert sums == [(a @ a.T).sum() for a in operands]


def test_ctrl_c_stops_a_product_and_the_next_call_works(backend, tmp_path):
    """Another thread sends the signal, which it can do only if the GIL is free."""
    text = """
        import os, signal, sys, threading, rowgemm
        signal.signal(signal.SIGINT, signal.default_int_handler)
        a, small = rowgemm.read("gen:dense,n=1500"), rowgemm.read("gen:dense,n=2")
        options = {"backend": sys.argv[1]}
        plan = rowgemm.Plan(small, small, **options)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            rowgemm.matmul(*[a] * 3000, semiring="min-plus", **options)
        except KeyboardInterrupt as error:
            print(error.__context__)
        print(plan(small, small).nnz, rowgemm.matmul(small, small, **options).nnz)
    """
    assert script(text, backend, cwd=tmp_path) == "interrupted by a signal\n4 4\n"


def test_a_script_can_go_on_to_start_mpi_jobs_but_not_to_fork(tmp_path):
    text = """
        import os, subprocess, rowgemm
        before = subprocess.check_output("env")
        rowgemm.read("gen:dense,n=2")
        print(sorted(before.split()) == sorted(subprocess.check_output("env").split()), flush=True)
        if os.fork() == 0:
            try:
                rowgemm.read("gen:dense,n=2")
            except RuntimeError as error:
                print("spawn" in str(error))
        else:
            os.wait()
    """
    step = {"SLURM_STEP_NUM_TASKS": "1", "SLURM_STEP_ID": "0", "SLURM_JOBID": "7"}
    assert script(text, cwd=tmp_path, env=step) == "True\nTrue\n"


def test_narrow_integers_are_widened_before_duplicates_are_summed(rg):
    places = np.zeros(300, int)
    a = sp.coo_array((np.ones(300, np.int8), (places, places)))
    assert rg.matmul(a, a, backend="cpu").toarray().tolist() == [[90_000]]
    assert a.nnz == 300


def test_a_product_that_has_begun_is_awaited_whatever_is_raised(rg, monkeypatch):
    """As by a handler of SIGALRM, which runs as soon as the C call returns."""
    c, finished = rg._library.c, []
    begin, finish = c.rowgemm_multiply_begin, c.rowgemm_multiply_finish

    def begin_and_time_out(*arguments):
        begin(*arguments)
        raise TimeoutError

    monkeypatch.setattr(c, "rowgemm_multiply_begin", begin_and_time_out)
    monkeypatch.setattr(c, "rowgemm_multiply_finish", lambda *args: finished.append(finish(*args)))
    with pytest.raises(TimeoutError):
        rg.matmul(counts(5, 5), counts(5, 5), backend="cpu")
    assert finished == [0]
