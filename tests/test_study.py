"""rowgemm-study under mpirun, and the files in configs/."""

import codecs
import csv
import json
import os
import re
import shutil

import pytest
from tooling import MATRIX, MATRIX_SQUARED_NNZ, ROOT, ROWGEMM, run, study_tool, write_script

pytestmark = pytest.mark.tooling

STUDY = {
    "kind": "strong",
    "ranks": [1, 2],
    "options": {"backend": "cpu", "threads": 1},
    "cases": {"mesh": {"operands": [MATRIX, MATRIX]}},
}
ALWAYS_PLOTTED = {"time", "rate", "phases", "prepare", "job", "fetched", "imbalance", "traffic"}
FIRST_COLUMNS = """case variant ranks backend transport partition shared_gpu shared_cores rows nnz
    products batches seconds speedup efficiency imbalance bytes_fetched peak_bytes"""


def save(folder, **changes):
    (folder / "s.json").write_text(json.dumps(STUDY | changes))


def weak(operand, sizes):
    return {"kind": "weak", "cases": {"a": {"operands": [operand, MATRIX], "sizes": sizes}}}


def table(folder, name="results"):
    with (folder / f"results/s/{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def plots(folder):
    pictures = {path.stem for path in (folder / "results/s").glob("*.png")}
    assert pictures == {path.stem for path in (folder / "results/s").glob("*.pdf")}
    return pictures


def test_runs_resumes_and_reports(tmp_path):
    name = '=1+1, "a" $\\bad{$ `touch hacked`'
    save(tmp_path, cases={name: STUDY["cases"]["mesh"]})
    assert "# 2 of 2 points to run" in study_tool("run", "s.json", "--dry-run", cwd=tmp_path)
    assert not (tmp_path / "results").exists()
    assert "2 finished" in study_tool("run", "s.json", cwd=tmp_path)

    (damaged,) = (tmp_path / "results/s/points").glob("*-n2-??????????.json")
    damaged.write_text('{"schema": 1, "ran')
    output = study_tool("run", "s.json", cwd=tmp_path)
    assert f"[1/1] {name}, 2 ranks" in output

    study_tool("report", "s.json", cwd=tmp_path)
    one, two = table(tmp_path)
    assert (one["case"], one["ranks"], two["ranks"]) == ("'" + name, "1", "2")
    assert int(two["nnz"]) == MATRIX_SQUARED_NNZ
    assert int(one["bytes_fetched"]) == 0 < int(two["bytes_fetched"])
    assert plots(tmp_path) == ALWAYS_PLOTTED | {"speedup", "efficiency"}
    assert list(one)[:18] == FIRST_COLUMNS.split()
    assert 0 < float(two["prepare_seconds"]) < float(two["total_seconds"])
    assert int(two["bytes_sent"]) > int(two["bytes_fetched"])
    assert not (tmp_path / "hacked").exists()

    save(tmp_path, cases={name: STUDY["cases"]["mesh"]}, options={"backend": "cpu", "repeat": 2})
    assert "# 2 of 2 points to run" in study_tool("run", "s.json", "--dry-run", cwd=tmp_path)


def test_weak_scaling_compares_rates_and_marks_shared_cores(tmp_path):
    operand = "gen:dense,n={size},cols=10"
    case = {"operands": [operand, "gen:dense,n=10"], "sizes": [10, 30]}
    save(tmp_path, kind="weak", cases={"dense": case})
    core = min(os.sched_getaffinity(0))
    one_core = write_script(tmp_path / "one-core", f'exec taskset -c {core} "{ROWGEMM}" "$@"')
    study_tool("run", "s.json", "--rowgemm", one_core, cwd=tmp_path)
    for ranks, seconds in ((1, 2.0), (2, 4.0)):
        (path,) = (tmp_path / "results/s/points").glob(f"*-n{ranks}-??????????.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | {"multiply_seconds": seconds}))
    assert study_tool("report", "results/s", cwd=tmp_path).count("shared cores") == 1
    columns = ("products", "speedup", "efficiency", "shared_cores")
    assert [tuple(row[column] for column in columns) for row in table(tmp_path)] == [
        ("1000", "1", "1", "0"),
        ("3000", "1.5", "0.75", "1"),
    ]


def test_predictions_go_on_to_rank_counts_that_are_not_run(tmp_path):
    mesh = "gen:poisson2d,n={size},blocks={ranks}"
    case = {"operands": [mesh, mesh], "sizes": [10, 14, 40]}
    save(tmp_path, kind="weak", predict=[16], cases={"mesh": case})
    planned = study_tool("run", "s.json", "--dry-run", cwd=tmp_path)
    assert "n=14,blocks=2" in planned
    assert "# 2 of 2 points" in planned
    study_tool("report", "s.json", "--machine", ROOT / "configs/machines/h100.json", cwd=tmp_path)
    rows = table(tmp_path, "predicted")
    assert [row["ranks"] for row in rows] == ["1", "2", "16"]
    # Each of the 6 cuts has a line of 40 points on either side.
    assert int(rows[2]["bytes_fetched"]) == pytest.approx(6 * 2 * 40 * (8 + 5 * 12), rel=0.02)
    assert plots(tmp_path) == {"time", "speedup", "efficiency", "rate", "fetched", "imbalance"}
    output = study_tool("report", "s.json", "--machine=absent.json", cwd=tmp_path, status=2)
    assert "cannot predict mesh, 1 rank: absent.json: No such file" in output


def test_slurm_points_get_whole_nodes_and_as_few_as_hold_them(tmp_path):
    def options(launcher, *words, **env):
        line = ["run", "s.json", "--dry-run", f"--launcher={launcher}", *words]
        return re.findall(r"--exclusive\S*|--nodes=\d+", study_tool(*line, cwd=tmp_path, env=env))

    save(tmp_path, ranks=[1, 4, 6])
    assert options("sbatch") == ["--exclusive"] * 3
    assert options("sbatch", "--launcher-args=--oversubscribe") == options("srun") == []
    inside = {"SLURM_JOB_NUM_NODES": 4, "SLURM_TASKS_PER_NODE": "4(x4)"}
    assert options("srun", **inside) == ["--nodes=1", "--nodes=1", "--nodes=2"]
    assert options("srun", "--launcher-args=-N3", **inside) == []
    by_gpus = inside | {"SLURM_TASKS_PER_NODE": "64(x4)", "SLURM_GPUS_PER_NODE": "h100:2"}
    assert options("srun", **by_gpus) == ["--nodes=1", "--nodes=2", "--nodes=3"]


def test_a_failed_point_is_explained_and_the_others_still_run(tmp_path):
    variants = {"typo": {"partiton": "rows"}, "flops": {"partition": "flops"}}
    save(tmp_path, kind="comparison", ranks=[2], variants=variants)
    output = study_tool("run", "s.json", cwd=tmp_path, status=1)
    assert 'the nearest is "partition"' in output
    assert "1 finished, 0 queued, 1 failed" in output
    assert "1 of 2 points have not finished" in study_tool("report", "results/s", cwd=tmp_path)
    assert [(row["variant"], row["partition"]) for row in table(tmp_path)] == [("flops", "flops")]
    assert plots(tmp_path) == ALWAYS_PLOTTED


def test_an_mpirun_that_starts_separate_copies_is_refused_before_any_output(tmp_path):
    save(tmp_path, options={"backend": "cpu", "output": "C.mtx"})
    (tmp_path / "C.mtx").write_text("earlier")
    write_script(tmp_path / "bin/mpirun", 'n=$2; shift 2; for _ in $(seq "$n"); do "$@"; done')
    path = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    (line,) = study_tool("run", "s.json", cwd=tmp_path, env=path, status=2).splitlines()
    assert "separate copies of one rank each, not one job of 2: put the mpirun" in line
    assert (tmp_path / "C.mtx").read_text() == "earlier"
    assert not (tmp_path / "results").exists()


def test_a_run_on_another_number_of_ranks_fails_and_is_run_again(tmp_path):
    save(tmp_path, ranks=[1])
    write_script(tmp_path / "bin/mpirun", f'shift 2; exec "{shutil.which("mpirun")}" -n 2 "$@"')
    path = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    assert "it ran on 2 rank(s)" in study_tool("run", "s.json", cwd=tmp_path, env=path, status=1)
    assert "[1/1] mesh, 1 rank" in study_tool("run", "s.json", cwd=tmp_path)


def test_a_study_too_large_to_draw_still_gets_its_table(tmp_path):
    save(tmp_path, ranks=[1], variants={str(n): {} for n in range(201)})
    (tmp_path / "results/s/points").mkdir(parents=True)
    shutil.copy(tmp_path / "s.json", tmp_path / "results/s/study.json")
    run(ROWGEMM, "multiply", MATRIX, MATRIX, "--backend=cpu", "--report=r.json", cwd=tmp_path)
    for path in re.findall(
        r"--report=(\S+)", study_tool("run", "s.json", "--dry-run", cwd=tmp_path)
    ):
        shutil.copy(tmp_path / "r.json", tmp_path / path)
    assert "No plots: they hold at most 200" in study_tool("report", "s.json", cwd=tmp_path)
    assert (len(table(tmp_path)), plots(tmp_path)) == (201, set())


def test_a_study_may_have_the_most_points(tmp_path):
    save(tmp_path, ranks=list(range(1, 101)), variants={str(n): {} for n in range(100)})
    assert "# 10000 of 10000 points" in study_tool("run", "s.json", "--dry-run", cwd=tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"kind": "strong",,}', "line 2, column 18"),
        ("[]", "a study must be a JSON object"),
        ("[" * 200000, "nested too deeply"),
        ('{"kind": "weak", "kind": "strong"}', 'the key "kind" appears twice'),
        ({"rank": [1]}, 'unknown key "rank" in a study; the nearest is "ranks"'),
        ({"kind": "fast"}, '"kind" must be one of strong, weak, comparison'),
        ({"ranks": [0, 1]}, "whole numbers from 1"),
        ({"ranks": [2, 1]}, '"ranks" must increase'),
        ({"predict": [2, 4]}, '"predict" must go on from the last of "ranks"'),
        ({"cases": {}}, "at least one case"),
        ({"cases": {"a": {"operands": [MATRIX]}}}, 'case "a" needs at least two operands'),
        ({"kind": "weak"}, 'case "mesh" needs {size} in an operand'),
        ({"options": {"report": "r.json"}}, 'cannot set "report"'),
        (" " * 2**20 + "{}", "at most 1 MiB"),
        ('{"ranks": [' + "9" * 500_000 + "]}", "has over 100 digits"),
        ({"ranks": [2**31]}, '"ranks" can be at most 2147483647'),
        ({"variants": {"v" * 201: {}}}, 'in "variants" has over 200 characters'),
        ({"options": {"drop": [[[0]]]}}, '"drop" in "options" must be one value'),
        (weak("{size}", [[1], [2]]), '"sizes" of case "a" must be numbers or strings'),
        (
            {"ranks": list(range(1, 30_001)), "variants": {str(n): {} for n in range(30_000)}},
            "make 900000000 points; a study has at most 10000",
        ),
        (weak("{size}" * 50_000, ["9" * 300_000] * 2), 'at case "a" the points\' configurations'),
        ({"ranks": list(range(1, 10_001)), "options": {"mask": "m" * 900_000}}, "pass 32 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_study_file(text, message, tmp_path):
    (tmp_path / "s.json").write_text(text if isinstance(text, str) else json.dumps(STUDY | text))
    (line,) = study_tool("run", "s.json", cwd=tmp_path, status=2).splitlines()
    assert line.startswith("rowgemm-study: s.json: ")
    assert message in line
    assert not (tmp_path / "results").exists()


def test_a_study_saved_on_windows_reads_like_a_clean_one(tmp_path):
    save(tmp_path)
    clean = study_tool("run", "s.json", "--dry-run", cwd=tmp_path)
    text = json.dumps(STUDY, indent="\t").replace("\n", "\r\n")
    for data in (codecs.BOM_UTF8 + text.encode(), text.encode("utf-16")):
        (tmp_path / "s.json").write_bytes(data)
        assert study_tool("run", "s.json", "--dry-run", cwd=tmp_path) == clean


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.json")), ids=lambda path: path.stem)
def test_shipped_configuration(path, tmp_path):
    words = ["multiply", MATRIX, MATRIX, "--config", path, "--backend", "cpu", "--report", "r.json"]
    run(ROWGEMM, *words, cwd=tmp_path)
    options = json.loads((tmp_path / "r.json").read_text())["options"]
    assert set(json.loads(path.read_text())) - {"description", "operands"} <= set(options)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/studies/*.json")), ids=lambda path: path.stem
)
def test_shipped_study(path, tmp_path):
    study = json.loads(path.read_text())
    count = len(study["ranks"]) * len(study["cases"]) * len(study.get("variants", [{}]))
    output = study_tool("run", path, "--launcher", "sbatch", "--dry-run", cwd=tmp_path)
    assert output.count("jobs/submit --ranks=") == count
