"""rowgemm doctor on this machine. tests/unit/doctor_diagnose.c covers other machines."""

import json
import os
import socket

import pytest
from formats import preloading
from launch import Setting, on, only_error, rowgemm


def doctor(folder, *flags, **how):
    done = rowgemm("doctor", "--json", "--directory", folder, *flags, **how)
    result = json.loads(done.stdout)
    return result, {finding["id"]: finding for finding in result["findings"]}


@on(Setting("cpu", "mpi", 3), Setting("gpu", "mpi", 2), Setting("gpu", "nccl", 2))
def test_the_transport_and_the_write_are_tried(setting, tmp_path):
    how = {"ranks": setting.ranks, "transport": setting.transport}
    result, findings = doctor(tmp_path, *setting.flags, **how)
    assert (result["ranks"], result["backend"]) == (setting.ranks, setting.backend)
    for trial in (*(result["transports"][t] for t in ("mpi", setting.transport)), result["write"]):
        assert trial["outcome"] == "works"
        assert trial["bytes_per_second"] > 0
    assert result["transports"]["mpi-cuda"]["outcome"] == "not-tried"
    assert len(result["per_rank"]) == setting.ranks
    for rank in result["per_rank"]:
        assert rank["host"].split(".")[0] == socket.gethostname().split(".")[0]
        assert (rank["gpu"] is None) == (setting.backend == "cpu")
    assert "error" not in {finding["severity"] for finding in findings.values()}
    assert list(tmp_path.iterdir()) == []


def test_the_text_names_each_rank_and_trial(tmp_path):
    text = rowgemm("doctor", "--backend", "cpu", ranks=2, cwd=tmp_path).stdout
    assert [line.split()[0] for line in text.splitlines()[:3]] == ["rank", "0", "1"]
    for part in ("mpi       works, ", "nccl      not tried: it needs GPUs", "write     works, "):
        assert part in text


def test_threads_on_one_core_are_noticed(tmp_path):
    if os.cpu_count() < 2:
        pytest.skip("this machine has one core")
    core = max(os.sched_getaffinity(0))
    flags = ["--backend", "cpu", "--threads", 4]
    result, findings = doctor(tmp_path, *flags, preexec_fn=lambda: os.sched_setaffinity(0, {core}))
    assert result["per_rank"][0]["cores"] == str(core)
    assert "4 threads are bound to one" in findings["one-core"]["message"]
    assert result["transports"]["mpi"] == {
        "outcome": "not-tried",
        "reason": "there is only one rank",
    }


def test_a_folder_that_cannot_be_written_is_an_error(tmp_path):
    done = rowgemm("doctor", "--backend", "cpu", "--directory", tmp_path / "no", ranks=2, status=1)
    assert "write-failed" in only_error(done)
    assert f"{tmp_path}/no: No such file or directory" in done.stdout


def test_a_transport_that_changes_data_is_an_error(tmp_path):
    flags = ["--backend", "cpu"]
    result, findings = doctor(
        tmp_path, *flags, ranks=2, env=preloading("corrupt_message", tmp_path), status=1
    )
    assert result["transports"]["mpi"]["outcome"] == "fails"
    assert "got other data" in findings["transport-failed"]["message"]


def test_ranks_that_mpi_did_not_join_are_an_error(tmp_path):
    _, findings = doctor(tmp_path, "--backend", "cpu", env={"SLURM_STEP_NUM_TASKS": "4"}, status=1)
    assert "started 4 ranks" in findings["launcher-mismatch"]["message"]


def test_it_writes_a_machine_file_that_estimate_takes(tmp_path):
    path = tmp_path / "machine.json"
    doctor(tmp_path, "--backend=cpu", "--threads=1", "--machine", path, ranks=2)
    machine = json.loads(path.read_text())
    assert set(machine["assumed"]) == {"peer_seconds", "network_bytes_per_second"}
    assert machine["measured"]["ranks_per_host"] == 2
    job = ["gen:poisson2d,n=20"] * 2 + ["--machine", path, "--ranks=4", "--json"]
    assert json.loads(rowgemm("estimate", *job).stdout)["hosts"] == 2
    done = rowgemm("doctor", "--backend=cpu", "--machine", tmp_path / "no/m.json", status=2)
    assert "No such file" in only_error(done)
