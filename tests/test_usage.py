"""Flags and configuration files: what is accepted, and how the rest is refused."""

import json

import pytest
from launch import only_error, rowgemm

MESH = "gen:poisson2d,n=10"
CONFIG = {
    "description": "caf\u00e9",
    "operands": [MESH, MESH],
    "backend": "cpu",
    "top-k": 2.0,
    "drop": 0.5,
    "memory": "64M",
    "verify": True,
    "quiet": True,
    "mask": None,
    "report": "/dev/stdout",
}


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        ("", "no command"),
        ("multipy A B", 'nearest is "multiply"'),
        ("multiply A", "usage: rowgemm multiply A B"),
        ("info A B", "too many operands"),
        ("multiply A B --semring min-plus", 'nearest is "--semiring"'),
        ("multiply A B --mem 1G", 'nearest is "--memory"'),
        ("multiply A B -x", 'unknown option "-x"'),
        ("info A -o B", 'unknown option "-o"'),
        ("multiply A B -o", "-o needs a value"),
        ("multiply A B --report --verify", "--report needs a value"),
        ("multiply A B --output=", "must not be empty"),
        ("multiply A B --backend tpu", "auto|gpu|cusparse|cpu"),
        ("multiply A B --memory lots", "512M"),
        ("multiply A B --drop 0,5", '"0,5"'),
        ("multiply A B --drop -1", "0 or more"),
        ("multiply A B --top-k 0", "from 1"),
        ("multiply A B --repeat 2x", "whole number"),
        ("multiply A B --repeat 1000001", "from 1 to 1000000,"),
        ("convert A B --top-k 3", '"--top-k" is for multiply'),
        ("multiply A B -o -", "/dev/stdout"),
        ("multiply A B --report -", "/dev/stdout"),
        ("convert A -", "/dev/stdout"),
        (f"multiply {MESH} {MESH} --type bool", "i64, u64, and bool goes with or-and"),
        (f"estimate {MESH} {MESH} --type c64 --semiring min-plus", "takes f32, f64, i64, u64"),
        ("multiply A B --verify=yes", "true or false"),
        ("multiply A B --complement", "--mask"),
        ("multiply A B --config absent.json", "absent.json: No such file"),
        ("multiply A B --config .", "Is a directory"),
    ],
)
def test_bad_usage(arguments, part):
    done = rowgemm(*arguments.split(), status=2)
    assert part in only_error(done)
    assert done.stdout == ""


def test_bad_usage_is_told_once_under_mpirun():
    assert "--verify" in only_error(rowgemm("multiply", "A", "B", "--verfy", status=2, ranks=3))


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")],
)
def test_configuration_as_editors_save_it(tmp_path, encoding, newline):
    text = json.dumps(CONFIG, indent="\t", ensure_ascii=False).replace("\n", newline)
    (tmp_path / "run.json").write_bytes(text.encode(encoding))
    report = json.loads(rowgemm("multiply", "--config", tmp_path / "run.json").stdout)
    assert (report["nnz"], report["per_rank"][0]["budget_bytes"]) == (200, 64 << 20)
    assert report["verify"] is not None


def test_flags_win_wherever_they_stand(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(CONFIG))
    small = "gen:poisson2d,n=5"
    arguments = ["--top-k", "3", small, "--config", tmp_path / "run.json", small, "--verify=false"]
    report = json.loads(rowgemm("multiply", *arguments).stdout)
    assert (report["nnz"], report["verify"]) == (75, None)


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ('{"top_k": 3}', 'nearest is "top-k"'),
        ('{"operand": []}', 'nearest is "operands"'),
        ('{"type": "f64",\n"drop": 1,}', "line 2"),
        ('{"drop": 1, "drop": 2}', "duplicate"),
        ('{"top-k": 2.5}', "whole number"),
        ('{"output": true}', "output needs a value"),
        ('{"mask": ["a"]}', "one value"),
        ('{"operands": "A.h5"}', "list of strings"),
        ("[]", "JSON object"),
        pytest.param(" " * 2_000_000, "at most 1 MiB", id="huge"),
    ],
)
def test_bad_configuration(tmp_path, text, part):
    path = tmp_path / "run.json"
    path.write_text(text)
    message = only_error(rowgemm("multiply", MESH, MESH, "--config", path, status=2))
    assert message.startswith(f"{path}: ")
    assert part in message
