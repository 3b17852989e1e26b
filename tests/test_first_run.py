"""The job script for a new cluster, on a real one-node Slurm."""

import json
import tarfile

import pytest
from test_slurm import cluster, logs, site, submit  # noqa: F401
from tooling import ROWGEMM, write_script

pytestmark = pytest.mark.tooling


def test_it_goes_on_past_a_failure_and_leaves_one_archive(site, tmp_path):  # noqa: F811
    """The command fails a plot's estimate, which is optional, and spares the time of drawing."""
    write_script(site["ROWGEMM"], f'[ "$1" != estimate ] && exec "{ROWGEMM}" "$@"')
    site["OMP_NUM_THREADS"] = 1
    submit("--ranks=2", "first-run.sbatch", "--backend=cpu", folder=tmp_path, site=site)
    (path,) = tmp_path.glob("rowgemm-first-run-*")
    assert path.name in logs(tmp_path)
    assert path.stat().st_size < 2**20
    with tarfile.open(path) as archive:
        files = {
            member.name.split("/", 1)[1]: archive.extractfile(member).read().decode()
            for member in archive
            if member.isfile()
        }
    outcomes = dict(line.split()[:2] for line in files["summary.txt"].splitlines())
    assert outcomes == dict.fromkeys(["job", "doctor", "multiply-mpi", "study"], "ok") | {
        "plots": "FAILED"
    }
    report = json.loads(files["multiply-mpi.json"])
    assert (report["ranks"], report["verify"]["values_checked"]) == (2, True)
    assert "link_bytes_per_second" in json.loads(files["machine.json"])["measured"]
    assert len(files["study/results.csv"].splitlines()) == 1 + 2 * 2
