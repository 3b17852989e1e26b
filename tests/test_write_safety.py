"""What makes writing safe on NFS, seen through preload/file_system.c. tests/nfs has a real one."""

import collections
import gzip
import json
import mmap

import h5py
import pytest
from launch import only_error, preload, rowgemm

ENDINGS = (".h5", ".h5ad", ".mtx", ".mtx.gz")
OPERANDS = ["gen:uniform,n=701,degree=3"] * 2
SPOOLED = ["--top-k", 1000]
Event = collections.namedtuple("Event", "host process action name offset bytes")


@pytest.fixture(scope="module")
def preloaded(tmp_path_factory):
    return preload("file_system", tmp_path_factory.mktemp("preload"))


def multiply(path, *flags, **how):
    return rowgemm("multiply", *OPERANDS, "-o", path, "--backend", "cpu", *flags, **how)


def events_in(log):
    lines = map(str.split, log.read_text().splitlines())
    return [Event(*words[:4], *map(int, words[4:])) for words in lines]


def contents(path):
    """All but the provenance."""
    if ".mtx" in path.name:
        data = path.read_bytes()
        return (gzip.decompress(data) if path.suffix == ".gz" else data).splitlines()[2:]
    with h5py.File(path) as file:
        return [array[:].tobytes() for array in file.get("X", file).values()]


@pytest.mark.parametrize("flags", [[], SPOOLED], ids=["direct", "spooled"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_without_locks_pages_have_one_writer_and_another_host_reads_them(
    preloaded, tmp_path, ending, flags
):
    path, alone, log = tmp_path / f"c{ending}", tmp_path / f"alone{ending}", tmp_path / "log"
    env = {**preloaded, "FS_LOG": str(log), "FS_HOSTS": "aab"}
    multiply(path, "--verify", "--reproducible", *flags, ranks=3, env=env)
    multiply(alone, "--reproducible")
    assert contents(path) == contents(alone)

    events = events_in(log)
    created = [event.name for event in events if event.action == "create"]
    assert len(set(created)) == len(created) > 0

    (draft,) = {event.name for event in events if event.action == "read"}
    reads = [event for event in events if event.action == "read"]
    assert sum(read.bytes for read in reads) == path.stat().st_size
    first = next(event.process for event in events if event.action == "create")
    writers = collections.defaultdict(set)
    writes = [event for event in events if (event.action, event.name) == ("write", draft)]
    # An HDF5 draft begins with two writes that try the disk's space, and are then cut off.
    for write in writes[2 * (".h5" in ending) :]:
        end = write.offset + write.bytes
        for page in range(write.offset // mmap.PAGESIZE, (end - 1) // mmap.PAGESIZE + 1):
            writers[page].add(write.process)
        # Rank 0 also writes for the others.
        if write.process != first:
            readers = {
                r.host for r in reads if r.offset < end and write.offset < r.offset + r.bytes
            }
            assert write.host not in readers
    assert {len(processes) for processes in writers.values()} == {1}
    assert len(set.union(*writers.values())) == 3 or mmap.PAGESIZE > 4096


@pytest.mark.parametrize(
    ("ending", "ranks", "damaged", "offset"),
    [
        (".h5", 1, "draft", 50000),
        (".h5", 3, "draft", 70000),
        (".h5ad", 2, "draft", 50000),
        (".mtx", 3, "draft", 5),
        (".mtx.gz", 2, "draft", 60000),
        (".mtx", 2, "spool", 100),
    ],
)
def test_verify_finds_a_changed_byte_and_keeps_the_old_file(
    preloaded, tmp_path, ending, ranks, damaged, offset
):
    path = tmp_path / f"c{ending}"
    path.write_text("precious")
    env = {**preloaded, "FS_DAMAGE": damaged, "FS_OFFSET": str(offset)}
    done = multiply(path, "--verify", ranks=ranks, env=env, status=3)
    assert only_error(done).startswith(f"{path}: rank ")
    assert "left as it was" in only_error(done)
    assert "verified" not in done.stdout
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "precious"


def test_the_doctor_writes_across_pages_and_finds_damage(preloaded, tmp_path):
    log = tmp_path / "log"
    env = {**preloaded, "FS_LOG": str(log), "FS_DAMAGE": "draft", "FS_OFFSET": "2000000"}
    done = rowgemm("doctor", "--json", "--backend", "cpu", ranks=2, cwd=tmp_path, env=env, status=1)
    assert "differ from what rank" in json.loads(done.stdout)["write"]["reason"]
    assert list(tmp_path.iterdir()) == [log]
    # Rank 0 ends by writing rank 1's partial pages, two for each array.
    events = events_in(log)
    writes = [e for e in events if (e.action, e.process) == ("write", events[0].process)]
    assert all(write.offset % 512 for write in writes[-6::2])
