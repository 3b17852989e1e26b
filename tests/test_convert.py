"""What `rowgemm convert` does on the way, and what it says of names and options."""

import numpy as np
import scipy.io
from launch import only_error, rowgemm


def test_an_edge_list_is_pruned_made_undirected_and_transposed(tmp_path):
    source, out = tmp_path / "g.abc", tmp_path / "out.tsv"
    source.write_text("a b 2\nb a 3\nb c -4\nc c 5\na c 0.25\n")
    rowgemm("convert", source, out, "--symmetrize", "--drop", "0.5", "--type", "i64", ranks=3)
    assert out.read_text() == "a\tb\t3\nb\ta\t3\nb\tc\t-4\nc\tb\t-4\nc\tc\t5\n"
    rowgemm("convert", source, out, "--transpose", "--drop", "2", "--type", "bool", ranks=2)
    assert out.read_text() == "a\tb\nc\tb\nc\tc\n"
    rowgemm("convert", out, source, "--symmetrize")
    assert source.read_text() == "a\tb\nb\ta\nb\tc\nc\tb\nc\tc\n"


def test_a_dense_file_loses_its_zeros_and_an_unsigned_one_its_field(tmp_path):
    source, out = tmp_path / "a.mtx", tmp_path / "out.mtx"
    source.write_text("%%MatrixMarket matrix array unsigned-integer general\n1 3\n0\n7\n0\n")
    assert "--type i64" in rowgemm("convert", source, out).stderr
    assert not rowgemm("convert", source, out, "--drop", "0", "--type", "i64", "--quiet").stderr
    assert scipy.io.mminfo(out)[2:5] == (1, "coordinate", "integer")
    assert np.array_equal(scipy.io.mmread(out).toarray(), [[0, 7, 0]])
    assert "1 x 3" in only_error(rowgemm("convert", source, out, "--symmetrize", status=2))


def test_an_ending_that_promises_another_format_gets_one_warning(tmp_path):
    done = rowgemm("convert", "gen:dense,n=2", tmp_path / "c.parquet", ranks=2)
    assert done.stderr.count("written as Binsparse HDF5, despite its ending .parquet") == 1
    assert (tmp_path / "c.parquet").read_bytes().startswith(b"\x89HDF")


def test_threshold_suggests_both_of_its_meanings():
    error = only_error(rowgemm("multiply", "a", "b", "--threshold", "1", status=2))
    assert '"--drop"' in error
    assert '"--at-least"' in error
