"""Reading and writing edge lists."""

import csv
import gzip
import os
import threading
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from formats import ONE_AND_THREE, TINY_LIMITS, Case, also_tiny, check_reads, csr
from harness import Job, Status, run
from launch import on
from matrices import from_entries

_ = None
CLEAN = "cat\that\t0.5\nbé\tcat\t2\nhat\that\t-3e2\n"
MATRIX = csr([[_, 2, _], [_, _, 0.5], [_, _, -300]])
COMMAS, SPACES = CLEAN.replace("\t", ","), CLEAN.replace("\t", " ")


def case(folder, name, content, expected, warning=None):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Case(folder / name, expected, warning=warning)


@on(*ONE_AND_THREE)
def test_lists_as_people_save_them_read_as_the_clean_one(setting, tmp_path):
    rows = [line.split("\t") for line in CLEAN.splitlines()]
    numbered = "".join(f'"{i}","{a}","{b}",{w}\n' for i, (a, b, w) in enumerate(rows))
    forms = {
        "clean.abc": CLEAN,
        "commas.csv": COMMAS,
        "commas.TXT": COMMAS.replace(",", ", "),
        "semicolons.csv": "sep=;\n" + CLEAN.replace("\t", ";"),
        "spaces.edges": "  " + SPACES.replace(" ", "   ").replace("\n", " \n "),
        "mixed.txt": CLEAN.replace("\t", " ", 2),
        "no-break.txt": CLEAN.replace("\t", "\xa0"),
        "comments.txt": "# a b 1\n% c\n\n" + SPACES.replace("\n", " # note\n#x y 2\n"),
        "header.tsv": "protein1\tprotein2\tcombined_score\n" + CLEAN,
        "excel.csv": ("Source,Target,Weight\n" + COMMAS + ",,\n").replace("\n", "\r\n"),
        "bom.csv": COMMAS.encode("utf-8-sig"),
        "utf-16.txt": CLEAN.encode("utf-16"),
        "cr.tsv": CLEAN.replace("\n", "\r")[:-1],
        "r.csv": '"","from","to","w"\n' + numbered,
        "reordered.csv": "weight,to,from\n" + "".join(f"{w},{b},{a}\n" for a, b, w in rows),
        "duplicates.tsv": CLEAN.replace("\t2", "\t0.5") + "bé\tcat\t1.5\n",
        "packed.tsv.gz": gzip.compress(CLEAN.encode()),
    }
    cases = [case(tmp_path, name, text, MATRIX, "") for name, text in forms.items()]
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[CLEAN], daemon=True).start()
    check_reads(setting, [*also_tiny(cases), Case(tmp_path / "pipe", MATRIX)])


@on(*ONE_AND_THREE)
def test_names_between_commas_may_have_blanks_and_end_in_numbers(setting, tmp_path):
    path, weighted = [[_, 1, _], [_, _, 1], [_, _, _]], csr([[_, 5, _], [_, _, 0.5], [_, _, _]])
    contents = [
        ("Patient 1,Patient 2\nPatient 2,Patient 3\n", csr(path, bool)),
        ("Patient 1,Patient 2,5\nPatient 2,Patient 3,0.5\n", weighted),
        ("source,target,weight\nPatient 1,Patient 2,5\nPatient 2,Patient 3,0.5\n", weighted),
        ("source,target\nRoom A 1,5\nRoom A 2,5\n", csr([[_, _, _], [1, _, _], [1, _, _]], bool)),
    ]
    check_reads(setting, [case(tmp_path, f"{i}.csv", *c, "") for i, c in enumerate(contents)])


@on(*ONE_AND_THREE)
def test_what_is_guessed_is_said(setting, tmp_path):
    one, path = csr([[_, 1], [_, _]], bool), csr([[_, 1, _], [_, _, 1], [_, _, _]], bool)
    wide = "Source,Target,Type,Weight\n" + "a,b,Directed,2\n"
    contents = [
        ("# FromNodeId\tToNodeId\n9\t10\n10\t100\n9\t10\n", path, ""),
        ("node1 node2\nnode2 node3\n", path, ""),
        ("from,to\na,b\n", one, ""),
        ("gene1,gene2\na,b\n", one, "line 1 is taken for a header"),
        ("citing cited\n1 2\n", one, "header"),
        ("x y strength\na b 2\n", csr([[_, 2], [_, _]]), "header"),
        (wide, csr([[_, 2], [_, _]]), "of its 4 columns"),
        ("a b 2\nb a\n", csr([[_, 2], [1, _]]), "1 of its 2 edges lack a weight"),
        ("1 1.0\n", one, "names like 3.0"),
        ("2 2 5\n1 2 3\n", csr([[_, 3], [_, 5]]), "could be the sizes"),
        ("1 2 2\n2 3 1\n3 1 1\n", csr([[_, 2, _], [_, _, 1], [1, _, _]]), ""),
        ("source,target\n", sp.csr_matrix((0, 0), dtype=bool), ""),
    ]
    check_reads(
        setting, also_tiny([case(tmp_path, f"{i}.txt", *c) for i, c in enumerate(contents)])
    )


@on(*ONE_AND_THREE)
def test_bad_lists_are_refused_with_the_line_and_the_cause(setting, tmp_path):
    long = "".join(f"n{i}\tn{i + 1}\t1.5\n" for i in range(90))
    sizes = ["line 1", "Matrix Market", "no banner"]
    contents = [
        ("", ["empty"]),
        (long.replace("n79\tn80\t1.5", "n79"), ["line 80", "two names", '"n79"']),
        (long.replace("n80\t1.5", "n80\t1,5"), ["line 80", '"1,5"', "decimal point"]),
        (long.replace("n80\t1.5", "n80\t1\t7"), ["line 80", "extra field", '"7"']),
        ("a b 1,5\nb c 2,5\n", ["line 1", "decimal point"]),
        ("a;b;1,5\n", ["line 1", "decimal point"]),
        ("a,b,NA\nc,d,1\n", ["line 1", '"NA" is not a number']),
        ("a,b,about 1\nb,a,1\n", ["line 1", "not a number"]),
        ("a,b,1e999\n", ["line 1", "overflows"]),
        ('a,b\n"c,d\n', ["line 2", "quote is not closed"]),
        ('a,b\n"c"x,d\n', ["line 2", "closing quote"]),
        ('"from" "to"\n"1" "5" "6"\n', ["line 2", "extra field"]),
        (CLEAN.encode("latin-1"), ["line 2", "0xE9", "UTF-8"]),
        (long.replace("n80", "n\0", 1), ["line 80", "0x00"]),
        (f"a\t{'b' * 4097}\n", ["line 1", "4096"]),
        ("3 4 2\n1 1 1.5\n3 4 2\n", sizes),
        ("3\t4\t5\n1\t1\n3\t4\n", sizes),
        ("2 1\n0.5\n1.5\n", sizes),
        ("%%\n3 4 2\n1 1 1.5\n", ["no banner"]),
    ]
    cases = [case(tmp_path, f"{i}.txt", *c) for i, c in enumerate(contents)]
    cases.append(case(tmp_path, "a.dat", CLEAN, ["end its name with .edges"]))
    check_reads(setting, also_tiny(cases))


def order_of(name):
    number = name.isascii() and name.isdigit() and len(name) <= 18
    return (not number, int(name) if number else 0, name.encode())


@on(*ONE_AND_THREE)
def test_many_names_get_one_order_on_any_ranks_and_threads(setting, tmp_path):
    rng = np.random.default_rng(1)
    forms = ["{}", "0{}", "9606.ENSP{:011}", "é{:x}", "{}00000000000000000"]
    names = sorted({form.format(i) for form in forms for i in range(5000)}, key=order_of)
    sources = np.concatenate([rng.permutation(len(names)), rng.integers(0, len(names), 20_000)])
    targets, weights = rng.integers(0, len(names), len(sources)), rng.integers(1, 9, len(sources))
    text = "".join(f"{names[i]} {names[j]} {w}\n" for i, j, w in zip(sources, targets, weights))
    expected = sp.csr_matrix((weights.astype(float), (sources, targets)), (len(names),) * 2)
    plain = replace(case(tmp_path, "a.abc", text, expected), options={"threads": 3})
    packed = case(tmp_path, "a.abc.gz", gzip.compress(text.encode(), 1), expected)
    check_reads(setting, [plain, packed, replace(plain, limits={"io_bytes": 100_001})])


@on(*ONE_AND_THREE)
def test_numbers_are_names_however_they_are_spelt_and_placed(setting, tmp_path):
    rng = np.random.default_rng(2)
    numbers = [0, 1, 7, 31, 32, 63, 64, 9_999_999, 10**7, 2**32 + 7, 2**63, 2**64 + 7, 10**30]
    names = sorted([*map(str, numbers), "00", "007", "+1", "-3", "7a", "1e3"], key=order_of)
    ends = np.array([(i, j) for i in range(len(names)) for j in range(len(names)) if i <= j])
    sources, targets = rng.permutation(ends).T
    ones = np.ones(len(ends))
    weights = np.where(np.arange(len(ends)) % 50 == 49, 2.5, 1)

    def listed(name, header, forms, values):
        edges = zip(rng.choice(forms, len(ends)), sources, targets, values)
        lines = [f.format(names[i], names[j]) + f"\t{w}" * int(w != 1) for f, i, j, w in edges]
        expected = sp.csr_matrix((values, (sources, targets)), (len(names),) * 2)
        return case(tmp_path, name, header + "\n".join(lines), expected)

    cases = [
        listed("snap.txt", "# a graph\n", ["{}\t{}"], ones.astype(bool)),
        listed("mixed.txt", "", ["{} {}", '"{}" {}', " {}  {} ", "{} {}\r"], ones.astype(bool)),
        listed("reversed.csv", "to,from\n", ["{1},{0}"], ones.astype(bool)),
        replace(listed("some.tsv", "", ["{}\t{}"], weights), warning="lack a weight"),
    ]
    check_reads(setting, also_tiny(cases))


@on(*ONE_AND_THREE)
def test_names_are_written_so_that_they_read_back_and_stay_text(setting, tmp_path):
    odd = ["=1+1", "'=x", "-5", "@a", "'tis", "a,b", 'say "hi"', " pad ", "#tag", "a\tb", "é;", ","]
    with open(tmp_path / "in.tsv", "w", newline="", encoding="utf-8") as file:
        edges = [(a, b, i + 0.5) for i, (a, b) in enumerate(zip(odd, odd[1:] + odd[:1]))]
        csv.writer(file, delimiter="\t", quoting=csv.QUOTE_NONNUMERIC).writerows(edges)
    source, names = str(tmp_path / "in.tsv"), sorted(odd, key=order_of)
    edges.sort(key=lambda edge: names.index(edge[0]))
    endings = ["csv", "tsv", "csv.gz", "abc", "edges", "txt"]
    jobs = [Job(e, [source], output=tmp_path / f"out.{e}", limits=TINY_LIMITS) for e in endings]
    jobs.append(Job("square", [source, source], {"memory": "1M"}, output=tmp_path / "square.tsv"))
    jobs.append(Job("plain", [csr([[_, 1], [1, _]], bool)], output=tmp_path / "plain.tsv"))
    jobs.append(Job("complex", [csr([[1j]], complex)], output=tmp_path / "complex.tsv"))
    results = run(setting, jobs)
    assert "complex" in results.pop("complex").message
    assert all(r.status == Status.OK and not r.warnings for r in results.values()), results

    def rows(name, delimiter):
        with open(tmp_path / name, newline="", encoding="utf-8") as file:
            return list(csv.reader(file, delimiter=delimiter))

    def guarded(name):
        return "'" * name.lstrip("'").startswith(tuple("=+-@")) + name

    assert rows("out.tsv", "\t") == [[a, b, str(w)] for a, b, w in edges]
    header, *body = rows("out.csv", ",")
    assert header == ["source", "target", "weight"]
    assert body == [[guarded(a), guarded(b), str(w)] for a, b, w in edges]
    assert {(a, b) for a, b, _ in rows("square.tsv", "\t")} == set(zip(odd, odd[2:] + odd[:2]))
    assert (tmp_path / "plain.tsv").read_text() == "0\t1\n1\t0\n"
    places = [[names.index(edge[side]) for edge in edges] for side in (0, 1)]
    expected = from_entries(*places, [w for _, _, w in edges], (len(odd), len(odd)))
    check_reads(setting, [Case(tmp_path / f"out.{ending}", expected) for ending in endings])
