"""Times the 15 nearest neighbours by cosine on a GPU, beside PyTorch's dense matmul and topk.

Both start from random f32 rows on the GPU, ours as CSR and PyTorch's dense, and end with the
neighbours there. PyTorch works on blocks of rows, without TF32.
"""

from __future__ import annotations

import sys
from typing import Any

import harness
import torch
from harness import Record

K = 15
SHAPES = ((2000, 0.1), (20000, 0.05))  # the columns, and the share of them that a row has
BLOCK_ROWS = 4096


def dense_neighbors(x: Any) -> Any:
    """Each row's similarities, in descending order."""
    x = torch.nn.functional.normalize(x)
    found = []
    for first in range(0, len(x), BLOCK_ROWS):
        similarities = x[first : first + BLOCK_ROWS] @ x.T
        similarities.diagonal(first).fill_(-torch.inf)
        found.append(similarities.topk(K).values)
    return torch.cat(found).cpu()


def time_shape(
    rowgemm: Any, rows: int, cols: int, density: float, device: str, repeat: int
) -> Record:
    x = torch.rand(rows, cols, device=device)
    x *= x < density
    sparse = torch.cat([block.to_sparse() for block in x.split(BLOCK_ROWS)]).to_sparse_csr()
    backend = "cpu" if device == "cpu" else "gpu"
    row: Record = {"case": f"{rows} x {cols}, {density:.0%} full"}
    row["ms"], ours = harness.time_calls(
        lambda: rowgemm.neighbors(sparse, k=K, backend=backend).values().cpu(), repeat
    )
    rowgemm.release()
    row["torch_ms"], theirs = harness.time_calls(lambda: dense_neighbors(x), repeat)
    row["ratio"] = harness.ratio(row["torch_ms"], row["ms"])
    row["difference"] = float((ours.view(-1, K).sort(descending=True).values - theirs).abs().max())
    return row


def main() -> int:
    flags = harness.parser(__doc__)
    flags.add_argument("--rows", type=int, default=100000)
    flags.add_argument("--device", default="cuda", help="PyTorch's name for it")
    args = flags.parse_args()
    torch.manual_seed(1)
    torch.set_float32_matmul_precision("highest")
    rowgemm = harness.import_package(args)
    rows = [time_shape(rowgemm, args.rows, *shape, args.device, args.repeat) for shape in SHAPES]
    errors = [f"{row['case']}: the results differ" for row in rows if row["difference"] > 1e-4]
    errors += [f"{row['case']}: slower than PyTorch" for row in rows if row["ratio"] < 1]
    return harness.report(args, rows, [], errors)


if __name__ == "__main__":
    sys.exit(main())
