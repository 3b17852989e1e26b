"""The Python in the README and in docs/recipes.md runs as it stands."""

import itertools
import re

import pytest
import scipy.sparse as sp
from launch import ROOT
from named import anndata, counts

BLOCKS = [
    pytest.param(code, id=title)
    for page in ("README.md", "docs/recipes.md")
    for title, code in re.findall(
        r"(?ms)^#+ ([^\n]*)\n(?:(?!^#).)*?```python\n(.*?)```", (ROOT / page).read_text()
    )
]


def test_every_block_is_found():
    assert len(BLOCKS) == 6


@pytest.mark.filterwarnings("ignore:using the CPU", "ignore:Changing the sparsity")
@pytest.mark.usefixtures("rg")
@pytest.mark.parametrize("code", BLOCKS)
def test_recipe(code, tmp_path, monkeypatch):
    for module in re.findall(r"(?m)^(?:import|from) (scanpy|sklearn)", code):
        pytest.importorskip(module, reason=f"{module} is not installed; see mk/requirements-*.txt")
    if "cells.h5ad" in code:
        anndata().AnnData(sp.csr_matrix(counts(80, 40))).write_h5ad(tmp_path / "cells.h5ad")
    pairs = [*itertools.combinations("ABCDE", 2), *itertools.combinations("FGH", 2), "EF"]
    edges = [f"{one}\t{other}\t{1 + number % 3}\n" for number, (one, other) in enumerate(pairs)]
    (tmp_path / "proteins.abc").write_text("".join(edges))
    monkeypatch.chdir(tmp_path)
    exec(code, {})  # it ends in an assertion
