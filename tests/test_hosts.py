"""Products across hosts: relays, the bytes between hosts, and how few collectives a call takes."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
from harness import Job, check
from launch import ROOT, TIMEOUT, Setting, launch, on, program, rowgemm
from matrices import from_pattern, random_matrix, with_values

HOSTS = "12112"  # ranks 0, 2 and 3, and ranks 1 and 4
SETTINGS = [
    Setting(backend, transport, 5, hosts=HOSTS)
    for backend, transport in [("cpu", "mpi"), ("gpu", "mpi"), ("gpu", "nccl")]
]


def needed_rows(a, rank):
    rows = a.shape[0] // len(HOSTS)
    return set(a[rank * rows : (rank + 1) * rows].indices)


def crossing_bytes(a, b, relayed, row_bytes=4 + 8, entry_bytes=4 + 8):
    """A row that crosses costs a request and a length, and an entry a column and a value."""
    total, block = 0, b.shape[0] // len(HOSTS)
    for host in set(HOSTS):
        needs = [needed_rows(a, rank) for rank in range(len(HOSTS)) if HOSTS[rank] == host]
        for rows in [set().union(*needs)] if relayed else needs:
            remote = [row for row in rows if HOSTS[row // block] != host]
            total += row_bytes * len(remote) + entry_bytes * b[remote].nnz
    return total


def patterns(rng):
    """Each with whether relays pay."""
    n = 1500
    rows, cols = np.indices((n, n))
    band = abs(rows - cols) <= 2
    yield "scattered", rng.random((n, n)) < 0.01, True
    yield "band", band, False
    # Ranks 0 and 2 name rank 1's rows, and rank 3 rank 4's; few are named twice.
    apart = cols == np.where(rows < 300, 300 + rows // 2, 445 + (rows - 600) // 2)
    yield "few in common", apart & ((rows < 300) | (rows // 300 == 2)), False
    # Under a sixteenth of the rows is saved, but that one is a hub.
    yield "hub", (apart & (rows < 300)) | (cols == n - 1), True


@on(*SETTINGS)
def test_a_row_enters_a_host_once_where_that_pays(setting):
    rng = np.random.default_rng(14)
    cases = [(name, from_pattern(rng, pattern), pays) for name, pattern, pays in patterns(rng)]
    b = random_matrix(rng, 1500, 200, 0.2)  # large enough for NCCL's transfers to be aligned
    again = with_values(b, rng.random(b.nnz))
    jobs = [Job(name, [a, b]) for name, a, _ in cases]
    jobs += [Job(f"{name} plan", [a, b], replays=[[a, b], [a, again]]) for name, a, _ in cases]
    results = check(setting, jobs)
    for name, a, pays in cases:
        expected = crossing_bytes(a, b, pays)
        assert set(results[name].each("bytes_between_hosts")) == {expected}, name
        assert (expected < crossing_bytes(a, b, False)) == pays
        values_alone = crossing_bytes(a, b, pays, 0, 8)
        assert set(results[f"{name} plan"].each("bytes_between_hosts")) == {values_alone}, name
    band = results["band"]
    requests = 4 * sum(band.each("rows_fetched"))
    beside_rows = sum(band.each("bytes_sent")) - sum(band.each("bytes_fetched"))
    assert requests <= beside_rows <= 2 * requests  # some were shown to a relay first
    # What `estimate` predicts does not depend on the way that rows take.
    a = cases[0][1]
    fetched = [sum(row // 300 != rank for row in needed_rows(a, rank)) for rank in range(5)]
    assert results["scattered"].each("rows_fetched") == fetched


@on(*SETTINGS)
def test_relays_keep_within_the_budget(setting):
    rng = np.random.default_rng(15)
    a, b = random_matrix(rng, 500, 2000, 0.03), random_matrix(rng, 2000, 400, 0.25)
    budgets = [int(1.25**step * (6 << 20)) for step in range(6)]
    jobs = [Job(str(size), [a, b], {"memory": size}, via="count") for size in budgets]
    results = check(setting, jobs)
    for size in budgets:
        assert max(results[str(size)].each("peak_bytes")) <= size
    crossed = [results[str(size)].each("bytes_between_hosts")[0] for size in budgets]
    assert crossed[-1] == crossing_bytes(a, b, True)
    # One range fits, but not with relays. Finding that out took some requests.
    assert pytest.approx(crossing_bytes(a, b, False), rel=0.01) in crossed


def inside(*arguments, hosts):
    done = launch("tests/internal/dist", *arguments, ranks=len(hosts), env={"RIG_HOSTS": hosts})
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("backend", "hosts"), [("cpu", "12112"), ("mock", "121")])
def test_random_jobs_on_uneven_hosts(backend, hosts):
    found = inside(backend, "sweep", 80, hosts=hosts)
    assert found["batched"] > 0
    assert found["reused"] > 0


def test_each_fault_of_a_relay_ends_all_with_its_cause():
    failures = inside("mock", "faults", 2, 6, hosts="121")
    assert failures["allocation"] > 60
    assert failures["device"] > 30


def test_alignment_refusals_and_time_outs_among_peers():
    done = launch("tests/internal/peers", "mock", ranks=3)
    assert done.stdout == "passed\n", done.stdout + done.stderr


def check_collectives(output, most_peers_of_band):
    lines = dict(line.split(": ") for line in output.splitlines())
    found = {label: [int(word) for word in figures.split()] for label, figures in lines.items()}
    assert len(found) == 9
    for label, (collectives, all_to_alls, peers) in found.items():
        most = 2 if "plan" in label else {"rebalanced": 10, "transposed": 7}.get(label, 6)
        assert 0 < collectives <= most, found
        assert all_to_alls == 0, found
        assert peers <= most_peers_of_band or not label.endswith(("band", "transposed")), found


@on(Setting("cpu", ranks=5), Setting("gpu", ranks=4))
def test_a_multiply_takes_few_collectives(setting):
    done = launch("tests/collectives", setting.backend, ranks=setting.ranks)
    assert done.returncode == 0, done.stderr
    check_collectives(done.stdout, 2)


def test_the_counted_collectives_are_all_that_the_library_has():
    imported = subprocess.check_output(["nm", "-Du", program("librowgemm.so")], text=True)
    kinds = r"MPI_I?(\w*(?:barrier|bcast|gather|scatter|alltoall|reduce|scan)\w*)"
    used = {name.lower() for name in re.findall(kinds, imported, re.IGNORECASE)}
    assert "allreduce" in used
    assert used <= {
        "allreduce",
        "scan",
        "allgather",
        "allgatherv",
        "alltoall",
        "alltoallv",
        "bcast",
    }


def on_emulated_hosts(ranks, name, *arguments):
    """The job's output, and the bytes on the links."""
    words = [ROOT / "bench/hosts.sh", ranks, "none", program(name), *arguments]
    done = subprocess.run(
        [str(word) for word in words],
        env={**os.environ, "OMP_WAIT_POLICY": "passive"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )
    if done.returncode == 77:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stderr
    return done.stdout, int(re.search(r"(\d+) bytes crossed the links", done.stderr)[1])


def test_the_report_agrees_with_the_links_of_emulated_hosts(tmp_path):
    a, path = "gen:uniform,n=40000,degree=4", tmp_path / "report.json"
    b = "gen:uniform,n=40000,degree=24"
    flags = ["--backend", "cpu", "--threads", 1, "--report", path]
    _, crossed = on_emulated_hosts("3,1,2", "rowgemm", "multiply", a, b, *flags)
    report = json.loads(path.read_text())
    assert len({rank["host"] for rank in report["per_rank"]}) == 3
    assert report["bytes_between_hosts"] == pytest.approx(crossed, rel=0.03)
    assert report["bytes_between_hosts"] < 0.9 * report["bytes_fetched"] * 22 / 30  # pairs apart
    assert sum(rank["bytes_sent"] for rank in report["per_rank"]) > report["bytes_fetched"]
    predicted = json.loads(rowgemm("estimate", a, b, "--ranks", 6, "--json").stdout)
    for guess, rank in zip(predicted["per_rank"], report["per_rank"]):
        assert guess["bytes_fetched"] == rank["bytes_fetched"]


def test_relays_take_no_more_collectives():
    check_collectives(on_emulated_hosts("3,2", "tests/collectives", "cpu")[0], 3)
