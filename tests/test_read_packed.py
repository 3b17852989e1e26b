"""Reading archives, compressed files and 10x folders."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
from formats import ONE_AND_THREE, Case, also_tiny, check_reads, csr, needs
from harness import Job, Status, run
from launch import on, only_error, rowgemm

_ = None
TEXT = b"%%MatrixMarket matrix coordinate real general\n2 3 2\n1 3 1.5\n2 1 -2\n"
OTHER = b"%%MatrixMarket matrix array real general\n1 1\n7\n"
MATRIX = csr([[_, _, 1.5], [-2, _, _]])
TENX = {
    "matrix.mtx.gz": gzip.compress(TEXT),
    "features.tsv.gz": gzip.compress(b"ENSG1\tA\tGene Expression\nENSG2\tB\tGene Expression\n"),
    "barcodes.tsv.gz": gzip.compress(b"AA-1\r\nCC-1\r\nGG-1"),
}


def tar(members, mode="w"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def zstd(content, zero_blocks=0):
    """A frame of one raw block, and then of blocks that each repeat a line end 128K times."""
    runs = ((1 << 17) << 3 | 2).to_bytes(3, "little") + b"\n"
    first = (len(content) << 3).to_bytes(3, "little") + content
    return b"\x28\xb5\x2f\xfd\0\x58" + first + runs * zero_blocks + b"\1\0\0"


def saved(folder, contents):
    for name, (content, _) in contents.items():
        (folder / name.split(":")[0]).write_bytes(content)
    return [Case(f"{folder}/{name}", expected) for name, (_, expected) in contents.items()]


@on(*ONE_AND_THREE)
def test_the_matrix_is_found_in_any_packing(setting, tmp_path):
    needs("libarchive")
    collection = {"m/m_b.mtx": OTHER, "m/m.mtx": TEXT, "m/m_x.mtx": OTHER}
    mac = {"README.txt": b"hello", "__MACOSX/._é.mtx": b"\0\5", "é.mtx": TEXT}
    contents = {
        "a.bz2": (bz2.compress(TEXT[:50]) + bz2.compress(TEXT[50:]), MATRIX),
        "a.xz": (lzma.compress(TEXT), MATRIX),
        "a.zst": (zstd(TEXT, 1), MATRIX),
        "twice.gz": (gzip.compress(gzip.compress(TEXT)), MATRIX),
        "m.tar.gz": (tar(collection, "w:gz"), MATRIX),
        "m.tar.gz:/m/m_b.mtx": (tar(collection, "w:gz"), csr([[7]])),
        "m.tar.xz": (tar({"./data": TEXT}, "w:xz"), MATRIX),
        "nested.tar": (tar({"../../a.mtx.gz": gzip.compress(TEXT)}), MATRIX),
        "mac.zip": (zipped(mac), MATRIX),
        "edges.zip": (zipped({"readme.txt": b"x", "g.txt": b"a b 2\n"}), csr([[_, 2], [_, _]])),
    }
    check_reads(setting, also_tiny(saved(tmp_path, contents)))
    assert {path.name for path in tmp_path.iterdir()} == {name.split(":")[0] for name in contents}


@on(*ONE_AND_THREE)
def test_bad_or_endless_packing_is_refused(setting, tmp_path):
    needs("libarchive")
    long = TEXT + b"%" + np.random.default_rng(1).bytes(3000).hex().encode() + b"\n"
    huge = tarfile.TarInfo("a.mtx")
    huge.size = 1 << 40
    deep = TEXT
    for _ in range(5):
        deep = gzip.compress(deep)
    two = tar({"a.mtx": TEXT, "b.mtx": TEXT})
    stored = zipped({"a.mtx": TEXT}, zipfile.ZIP_STORED)
    contents = {
        "two.tar": (two, ["several", "/a.mtx, /b.mtx"]),
        "two.tar:/c.mtx": (two, ["no matrix at c.mtx", "/a.mtx"]),
        "odd.tar": (tar({"a\x1b\udcff.mtx": TEXT, "b.mtx": TEXT}), ["/a??.mtx, /b.mtx"]),
        "none.tar": (tar({"README": b"x"}), ["no matrix"]),
        "line.zip": (zipped({"a.mtx": TEXT.replace(b"-2", b"x")}), ["a.mtx: line 4"]),
        "cut.xz": (lzma.compress(long)[:-40], ["xz", "truncated"]),
        "cut.bz2": (bz2.compress(long)[:-4], ["bzip2", "truncated"]),
        "cut.tar": (tar({"a.mtx": long})[:2000], ["tar", "truncated"]),
        "sum.tar.gz": (tar({"m/m.mtx": TEXT}, "w:gz")[:-8] + bytes(8), ["gzip", "check"]),
        "sum.zip": (stored.replace(b"1.5", b"2.5"), ["zip", "damaged"]),
        "inner.tar": (tar({"a.zip": stored}), ["archive in an archive"]),
        "hdf5.tar": (tar({"a.h5": b"\x89HDF\r\n\x1a\n"}), ["HDF5", "unpack it"]),
        "zarr.zip": (zipped({".zgroup": b"{}", "X/0": b""}), ["Zarr"]),
        "deep.gz": (deep, ["4 layers"]),
        "huge.tar.gz": (gzip.compress(huge.tobuf()), ["256 MiB plus 200 times"]),
        "skipped.tar.zst": (zstd(tar({"m/m.mtx": TEXT}), 80_000), ["256 MiB plus 200 times"]),
    }
    check_reads(setting, saved(tmp_path, contents))


@on(*ONE_AND_THREE)
def test_a_10x_folder_gives_its_names(setting, tmp_path):
    plain = {
        f"GSM1_{k[:-3]}".replace("features", "genes"): gzip.decompress(v) for k, v in TENX.items()
    }
    folders = {"v3": TENX, "geo": plain, "short": {**TENX, "barcodes.tsv.gz": b"AA-1\n"}}
    for name, files in folders.items():
        (tmp_path / name).mkdir()
        for file, content in files.items():
            (tmp_path / name / file).write_bytes(content)
    jobs = [Job(name, [str(tmp_path / name)], output=tmp_path / f"{name}.tsv") for name in folders]
    results = run(setting, jobs)
    assert all(result.status == Status.OK for result in results.values()), results
    for name in ("v3", "geo"):
        assert (tmp_path / f"{name}.tsv").read_text() == "ENSG1\tGG-1\t1.5\nENSG2\tAA-1\t-2\n"
    assert (tmp_path / "short.tsv").read_text() == "ENSG1\t2\t1.5\nENSG2\t0\t-2\n"
    assert "barcodes.tsv.gz: it has too few" in results["short"].warnings[0]


def test_a_packed_10x_folder_gives_its_names_and_a_folder_is_not_overwritten(tmp_path):
    needs("libarchive")
    (tmp_path / "a.tar.gz").write_bytes(tar({f"out/{k}": v for k, v in TENX.items()}, "w:gz"))
    rowgemm("convert", tmp_path / "a.tar.gz", tmp_path / "a.tsv", ranks=2)
    assert (tmp_path / "a.tsv").read_text() == "ENSG1\tGG-1\t1.5\nENSG2\tAA-1\t-2\n"
    (tmp_path / "matrix.mtx").write_bytes(TEXT)
    done = rowgemm("convert", tmp_path, tmp_path / "matrix.mtx", status=2)
    assert "also an input" in only_error(done)
