"""Writes a few valid inputs for a fuzz target into a folder: seeds.py TARGET FOLDER."""

import gzip
import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp

A = sp.csr_matrix([[1.5, 0, 2, 0], [0, 0, 0, 3]])
MTX = b"%%MatrixMarket matrix coordinate integer symmetric\n2 2 2\n1 2 1.5\n2 1 1.5\n"


def saved(save, matrix):
    file = io.BytesIO()
    save(file, matrix)
    return file.getvalue()


def members(matrix):
    with zipfile.ZipFile(io.BytesIO(saved(sp.save_npz, matrix))) as npz:
        return b"~~".join(name.encode() + b"\n" + npz.read(name) for name in npz.namelist())


SEEDS = {
    "mtx": [MTX, gzip.compress(MTX), MTX.decode().encode("utf-16"), b"0 1 0 1\n0 1 9.5\n"],
    "edges": [b'source,target,weight\n"a ""b",\'=c,1\n', b"# x\n1\t2\n2\t3\n", "é b 1\n".encode()],
    "npy": [saved(np.save, A.toarray().astype(kind))[6:] for kind in ("f4", ">i2", "c16", "?")],
    "petsc": [
        np.array([2, 4, 3, 2, 1, 0, 2, 3], ">i4").tobytes() + A.data.astype(">f8").tobytes(),
        np.array([1, 1, -1, 0, 0], ">i4").tobytes(),
    ],
    "matlab": [
        saved(scipy.io.savemat, {"A": value})[128:] for value in (A, A * 1j, {"B": A.toarray()})
    ],
    "zip": [
        *(members(A.asformat(form)) for form in ("csr", "csc", "coo", "bsr", "dia")),
        b"matrix.mtx.gz\n" + gzip.compress(MTX) + b"~~genes.tsv\na\tb\nc\n~~barcodes.tsv\nd\ne",
    ],
}

for number, seed in enumerate(SEEDS.get(sys.argv[1], [])):
    Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
