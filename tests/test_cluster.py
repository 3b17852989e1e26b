"""`rowgemm cluster` and its Python form, against planted clusters and against mcl."""

import shutil
import subprocess

import numpy as np
import pytest
import scipy.sparse as sp
from launch import Setting, has_component, on, only_error, rowgemm, shared_file

TRIANGLES = (
    "b a 1\nb c 1\na c 1\nc z 0.1\nz y 2\nz x 2\nx y 2\nx w 2\nw y 2\nw z 2\nalone alone 5\n"
)


def clusters_of(text, folder, *flags, name="clusters.txt", ranks=1):
    (folder / "g.abc").write_text(text)
    rowgemm("cluster", folder / "g.abc", "-o", folder / name, *flags, ranks=ranks)
    return (folder / name).read_text()


@on(*(Setting(b, "mpi", n) for b in ("cpu", "gpu") for n in (1, 3)), Setting("cusparse", "mpi", 2))
def test_a_line_for_each_cluster_largest_first(setting, tmp_path):
    found = clusters_of(TRIANGLES, tmp_path, *setting.flags, ranks=setting.ranks)
    assert found == "w\tx\ty\tz\na\tb\tc\nalone\n"


def test_progress_and_summary(tmp_path):
    (tmp_path / "g.abc").write_text(TRIANGLES)
    lines = rowgemm("cluster", "g.abc", "-o", "c", cwd=tmp_path, ranks=2).stdout.splitlines()
    steps = [line for line in lines if line.startswith("step")]
    assert steps[0].endswith("7 still moving")
    assert steps[-1].endswith(" 0 still moving")
    assert lines[-2].startswith("clusters   3,")
    assert not rowgemm("cluster", "g.abc", "-o", "c", "--quiet", cwd=tmp_path).stdout


def test_too_small_a_budget_gets_advice(tmp_path):
    flags = ["-o", tmp_path / "c", "--backend", "cpu", "--memory", "1M"]
    error = only_error(rowgemm("cluster", "gen:uniform,n=1000,degree=8", *flags, status=1))
    assert "out of memory" in error
    assert "try several times that" in error


def test_names_stay_text_in_csv(tmp_path):
    assert clusters_of("=1+1\ta,b\n", tmp_path, name="c.csv") == '\'=1+1,"a,b"\n'


def test_clusters_as_a_matrix(rg, tmp_path):
    (tmp_path / "g.abc").write_text(TRIANGLES)
    rowgemm("cluster", "g.abc", "-o", "c.h5", "--format", "auto", cwd=tmp_path)
    assert list(rg.read(tmp_path / "c.h5").sum(axis=1)) == [4, 3, 1]


def test_a_repeated_edge_counts_with_its_largest_weight(tmp_path):
    text = "a b 9\nc d 9\nb m 2\nb m 2\nb m 1\nm c 3\n"
    assert clusters_of(text, tmp_path) == "c\td\tm\na\tb\n"
    assert clusters_of(text, tmp_path, "--repeated-edges", "sum") == "a\tb\tm\nc\td\n"


def test_a_vertex_between_two_clusters_does_not_merge_them(tmp_path):
    lines = clusters_of("1 2\n2 3\n3 4\n4 5\n", tmp_path).splitlines()
    assert lines in (["1\t2\t3", "4\t5"], ["3\t4\t5", "1\t2"])


@pytest.mark.parametrize("weight", ["-2", "nan", "inf"])
def test_a_bad_weight_is_refused_with_its_edge(tmp_path, weight):
    (tmp_path / "g.abc").write_text(f"{TRIANGLES}z b 3\nz b {weight}\nz b 4\nb z 7\n")
    (tmp_path / "c").write_text("earlier")
    error = only_error(rowgemm("cluster", "g.abc", "-o", "c", cwd=tmp_path, ranks=3, status=2))
    assert error.startswith(f'g.abc: the edge from "z" to "b" has the weight {weight};')
    assert (tmp_path / "c").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        ("g.abc", "needs -o FILE"),
        ("g.abc -o c -I 1", "over 1"),
        ("g.abc -o c --recover-percent 101", "0 to 100"),
        ("g.abc -o c --type i64", "f32 or f64"),
        ("g.abc -o c --negligible 0.4", "drops all of a vertex's chances"),
        ("g.abc -o c.h5", "written as text"),
        ("g.abc -o c.txt.xz", "written as text"),
        ("g.abc -o g.abc", "also an input"),
        ("wide.mtx -o c", "wide.mtx: a graph's matrix is square, and this is 1 x 2"),
    ],
)
def test_refusals(tmp_path, arguments, part):
    (tmp_path / "g.abc").write_text(TRIANGLES)
    (tmp_path / "wide.mtx").write_text("%%MatrixMarket matrix array real general\n1 2\n1\n1\n")
    assert part in only_error(rowgemm("cluster", *arguments.split(), cwd=tmp_path, status=2))


def planted(groups, size, seed):
    """Weighted groups, with a few light edges between them."""
    rng = np.random.default_rng(seed)
    n = groups * size
    labels = rng.permutation(n) // size
    inside = labels[:, None] == labels
    edges = rng.random((n, n)) < np.where(inside, 0.6, 1 / n)
    return sp.csr_array(np.triu(edges * rng.uniform(1, 2, (n, n)) * (1 + inside), 1)), labels


def rand_index(one, other):
    metrics = pytest.importorskip("sklearn.metrics", reason="scikit-learn is not installed")
    return metrics.adjusted_rand_score(one, other)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_planted_clusters_at_any_scale_of_weights(rg, backend, scale):
    graph, labels = planted(8, 20, 0)
    assert rand_index(rg.cluster(scale * graph, backend=backend), labels) == 1


def test_graphs_without_edges_and_a_high_inflation(rg):
    assert list(rg.cluster(sp.csr_array((3, 3)), backend="cpu")) == [0, 1, 2]
    assert len(rg.cluster(sp.csr_array((0, 0)), backend="cpu")) == 0
    assert not rg.cluster(sp.csr_array(np.ones((70, 70))), inflation=40, backend="cpu").any()


def test_rows_that_pruning_would_rob_are_recovered(rg, backend):
    """After a step on a clique of 40, each chance is 1/40."""

    def first_step(**options):
        steps = []
        rg.cluster(
            sp.csr_array(np.ones((40, 40))), progress=steps.append, **options, backend=backend
        )
        return steps[0].nnz // 40, steps[0].rows_recovered

    assert first_step(select=37) == (37, 0)
    assert first_step(select=35) == (40, 40)
    assert first_step(select=10, recover=20) == (20, 40)
    assert first_step(select=20, recover=10) == (20, 40)
    assert first_step(select=10, recover_percent=20) == (10, 0)
    assert first_step(cutoff=0.1, recover=5, recover_percent=0) == (5, 40)


def test_python_goes_from_file_to_file(rg, tmp_path):
    (tmp_path / "g.abc").write_text(TRIANGLES)
    labels = rg.cluster(tmp_path / "g.abc", output=tmp_path / "c", backend="cpu")
    assert list(labels) == [1, 2, 1, 1, 0, 0, 0, 0]
    assert (tmp_path / "c").read_text() == clusters_of(TRIANGLES, tmp_path)
    with pytest.raises(ValueError, match="also an input"):
        rg.cluster(tmp_path / "g.abc", output=tmp_path / "g.abc", backend="cpu")
    with pytest.raises(RuntimeError, match="cannot call rowgemm"):
        rg.cluster(tmp_path / "g.abc", progress=lambda _: rg.read("gen:dense,n=2"), backend="cpu")


def write_edges(path, graph):
    entries = graph.tocoo()
    np.savetxt(path, np.transpose([entries.row, entries.col, entries.data]), "%d\t%d\t%.6g")
    return path


def labels_in(path):
    lines = path.read_text().splitlines()
    labels = {int(name): number for number, line in enumerate(lines) for name in line.split("\t")}
    return [labels[vertex] for vertex in sorted(labels)]


def test_a_reordered_graph_gives_its_original_vertices(rg, tmp_path):
    if not has_component("pt-scotch"):
        pytest.skip("this build has no PT-Scotch")
    graph, labels = planted(15, 20, 1)
    rg.write(tmp_path / "g.h5", graph)
    rowgemm("reorder", tmp_path / "g.h5", tmp_path / "local.h5")
    rowgemm("cluster", tmp_path / "local.h5", "-o", tmp_path / "c", ranks=2)
    assert rand_index(labels_in(tmp_path / "c"), labels) == 1


def agreement_with_mcl(edges, ours, theirs, setting):
    if not shutil.which("mcl"):
        pytest.skip("mcl is not installed")
    folder = edges.parent
    command = ["mcl", edges, "--abc", *theirs.split(), "-o", folder / "theirs"]
    subprocess.run(command, check=True, capture_output=True)
    flags = [*ours.split(), *setting.flags, "-o", folder / "ours"]
    rowgemm("cluster", edges, *flags, ranks=setting.ranks)
    return rand_index(labels_in(folder / "ours"), labels_in(folder / "theirs"))


@on(Setting("cpu", "mpi", 1), Setting("cpu", "mpi", 3))
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("-I 1.4", "-I 1.4"), ("-I 4", "-I 4"), ("--select 20 --recover 30", "-S 20 -R 30")],
)
def test_mcl_agrees_on_a_graph_with_hubs(setting, ours, theirs, tmp_path):
    rng = np.random.default_rng(0)
    ends = (800 * rng.random((2, 3000)) ** 2.5).astype(int)
    graph = sp.coo_array((rng.uniform(0.1, 1, 3000), tuple(ends)))
    assert agreement_with_mcl(write_edges(tmp_path / "g.abc", graph), ours, theirs, setting) >= 0.99


def test_mcl_agrees_on_a_real_graph(tmp_path):
    rowgemm("convert", shared_file("data/real/wiki-Vote.mtx.gz"), tmp_path / "g.abc")
    flags = ["--select 200 --recover 250", "-S 200 -R 250"]
    assert agreement_with_mcl(tmp_path / "g.abc", *flags, Setting("cpu", "mpi", 3)) >= 0.99
