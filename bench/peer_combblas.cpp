/* CombBLAS's sparse SUMMA as the peer, on a square grid of the same ranks. */
#include <CombBLAS/CombBLAS.h>

#include <algorithm>
#include <memory>
#include <string>

extern "C" {
#include "peer.h"
}

namespace {

using Block = combblas::SpDCCols<int64_t, double>;
using Matrix = combblas::SpParMat<int64_t, double, Block>;
using Arithmetic = combblas::PlusTimesSRing<double, double>;

std::shared_ptr<combblas::CommGrid> grid;
std::unique_ptr<Matrix> left, right; /* never the same, which CombBLAS refuses */

/* CombBLAS takes the same number of entries from each rank, so the last is repeated, and it drops
 * the repeats. Null if a rank has none. */
std::unique_ptr<Matrix> copy_of(rowgemm_matrix *matrix) {
    rowgemm_block block = rowgemm_matrix_block(matrix);
    int64_t most[] = {block.nnz, block.nnz == 0};
    MPI_Allreduce(MPI_IN_PLACE, most, 2, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
    if (most[1])
        return nullptr;
    combblas::FullyDistVec<int64_t, int64_t> rows(grid, most[0] * grid->GetSize(), 0), cols(rows);
    combblas::FullyDistVec<int64_t, double> values(grid, rows.TotalLength(), 0);
    for (int64_t i = 0, row = 0; i < most[0]; i++) {
        int64_t entry = std::min(i, block.nnz - 1);
        while (block.offsets[row + 1] <= entry)
            row++;
        rows.SetLocalElement(i, block.first_row + row);
        cols.SetLocalElement(i, block.columns[entry]);
        values.SetLocalElement(i, static_cast<const double *>(block.values)[entry]);
    }
    return std::make_unique<Matrix>(rowgemm_matrix_rows(matrix), rowgemm_matrix_cols(matrix), rows,
                                    cols, values);
}

} // namespace

const char *peer_open(int) {
    grid = std::make_shared<combblas::CommGrid>(MPI_COMM_WORLD, 0, 0);
    return "CombBLAS";
}

void peer_close() {
    grid.reset();
}

bool peer_load(rowgemm_matrix *a, rowgemm_matrix *b) {
    left = copy_of(a);
    right = copy_of(b);
    return left && right;
}

void peer_unload() {
    left.reset();
    right.reset();
}

/* "synch" or "doublebuff", after "transposed:" for A^T * B. */
bool peer_multiply(const char *algorithm, peer_result *result) {
    std::string name = algorithm;
    Matrix a(*left);
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime();
    if (name.find("transposed:") == 0)
        a.Transpose();
    Matrix c = name.find("synch") != std::string::npos
                   ? combblas::Mult_AnXBn_Synch<Arithmetic, double, Block>(a, *right)
                   : combblas::Mult_AnXBn_DoubleBuff<Arithmetic, double, Block>(a, *right);
    result->seconds = MPI_Wtime() - began;
    result->nnz = c.getnnz();
    return true;
}
