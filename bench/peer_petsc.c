/* PETSc's MatMatMult and MatTransposeMatMult as the peer, on the same ranks and row blocks. */
#include "peer.h"

#include <petscmat.h>

static Mat left, right;

const char *peer_open(int threads) {
    static char name[64];
    (void)threads;
    if (PetscInitializeNoArguments())
        return NULL;
    (void)snprintf(name, sizeof name, "PETSc %d.%d.%d", PETSC_VERSION_MAJOR, PETSC_VERSION_MINOR,
                   PETSC_VERSION_SUBMINOR);
    return name;
}

void peer_close(void) {
    (void)PetscFinalize();
}

/* MATAIJ is the sequential type on one rank and the parallel one on more. */
static PetscErrorCode import(rowgemm_matrix *matrix, PetscInt local_cols, Mat *copy) {
    rowgemm_block block = rowgemm_matrix_block(matrix);
    PetscInt *offsets = NULL, *columns = NULL;
    PetscFunctionBeginUser;
    PetscCall(PetscMalloc2(block.rows + 1, &offsets, block.nnz, &columns));
    for (int64_t row = 0; row <= block.rows; row++)
        offsets[row] = (PetscInt)block.offsets[row];
    for (int64_t at = 0; at < block.nnz; at++)
        columns[at] = block.columns[at];
    PetscCall(MatCreate(PETSC_COMM_WORLD, copy));
    PetscCall(MatSetSizes(*copy, (PetscInt)block.rows, local_cols,
                          (PetscInt)rowgemm_matrix_rows(matrix),
                          (PetscInt)rowgemm_matrix_cols(matrix)));
    PetscCall(MatSetType(*copy, MATAIJ));
    PetscCall(MatSeqAIJSetPreallocationCSR(*copy, offsets, columns, block.values));
    PetscCall(MatMPIAIJSetPreallocationCSR(*copy, offsets, columns, block.values));
    PetscCall(PetscFree2(offsets, columns));
    PetscFunctionReturn(0);
}

bool peer_load(rowgemm_matrix *a, rowgemm_matrix *b) {
    PetscInt b_rows = (PetscInt)rowgemm_matrix_block(b).rows;
    bool conforms = rowgemm_matrix_cols(a) == rowgemm_matrix_rows(b); /* or else A^T does */
    if (import(a, conforms ? b_rows : PETSC_DECIDE, &left))
        return false;
    if (b == a) {
        right = left;
        return !PetscObjectReference((PetscObject)right);
    }
    bool square = rowgemm_matrix_rows(b) == rowgemm_matrix_cols(b);
    return !import(b, square ? b_rows : PETSC_DECIDE, &right);
}

void peer_unload(void) {
    (void)MatDestroy(&left);
    (void)MatDestroy(&right);
}

/* PETSc's name for an algorithm, after "transposed:" for A^T * B. */
bool peer_multiply(const char *algorithm, peer_result *result) {
    const char *colon = strchr(algorithm, ':');
    const char *option = colon ? "-mattransposematmult_via" : "-matmatmult_via";
    algorithm = colon ? colon + 1 : algorithm;
    Mat c = NULL;
    MatInfo info = {0};
    bool done = strcmp(algorithm, "default") == 0 ? !PetscOptionsClearValue(NULL, option)
                                                  : !PetscOptionsSetValue(NULL, option, algorithm);
    double began = MPI_Wtime();
    done = done && !(colon ? MatTransposeMatMult : MatMatMult)(left, right, MAT_INITIAL_MATRIX,
                                                               PETSC_DEFAULT, &c);
    result->seconds = MPI_Wtime() - began;
    done = done && !MatGetInfo(c, MAT_GLOBAL_SUM, &info);
    result->nnz = (int64_t)info.nz_used;
    (void)MatDestroy(&c);
    return done;
}
