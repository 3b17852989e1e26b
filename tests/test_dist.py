"""The distributed multiply from the inside: random jobs, faults and the row operations."""

import json

import pytest
from launch import Setting, launch, on

ON_THE_HOST = ["cpu", "mock", "mock-uncounted"]


def figures(program, *arguments, ranks):
    done = launch(f"tests/internal/{program}", *arguments, ranks=ranks)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def check_sweep(found, backend, seeds):
    assert found["batched"] > 0
    assert 0 < found["on_host"] < seeds / 3
    assert found["refused"] < seeds / 3
    assert (found["reused"] > 0) == (backend not in ("cusparse", "mock-uncounted"))


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("backend", ON_THE_HOST)
def test_random_jobs_under_tight_budgets(backend, ranks):
    check_sweep(figures("dist", backend, "sweep", 150, ranks=ranks), backend, 150)


@on(Setting("gpu"), Setting("gpu", "mpi", 3), Setting("cusparse", "mpi", 2))
def test_random_jobs_on_the_gpu(setting):
    found = figures("dist_fitted", setting.backend, 60, ranks=setting.ranks)
    check_sweep(found, setting.backend, 60)


@pytest.mark.parametrize(
    ("backend", "seeds", "ranks"), [("cpu", 12, 3), ("mock", 8, 2), ("mock-uncounted", 4, 2)]
)
def test_each_fault_on_one_rank_ends_all_with_its_cause(backend, seeds, ranks):
    failures = figures("dist", backend, "faults", seeds, ranks=ranks)
    assert failures["allocation"] > 20 * seeds
    assert failures["write"] > 0
    assert failures["signal"] > 0
    assert (failures["device"] > 10 * seeds) == (backend != "cpu")


@on(Setting("cpu"), Setting("gpu"))
def test_row_operations(setting):
    done = launch("tests/internal/row_ops", setting.backend)
    assert (done.returncode, done.stdout) == (0, "8 by sorting, 8 by bitmap\n"), done.stderr


@on(Setting("cpu"), Setting("gpu"))
def test_mpi_cuda_hands_mpi_memory_that_exports(setting):
    done = launch("tests/internal/mpi_cuda", "mock" if setting.backend == "cpu" else "gpu")
    assert (done.returncode, done.stdout) == (0, "3 by mpi-cuda\n"), done.stderr
