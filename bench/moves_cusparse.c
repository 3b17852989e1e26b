#include "moves.h"

#include <cuda_runtime_api.h>
#include <cusparse.h>

/* Takes the low half of each offset. */
static bool narrow_offsets(int32_t *to, const rowgemm_block *a) {
    return cudaMemcpy2D(to, sizeof *to, a->offsets, sizeof *a->offsets, sizeof *to,
                        (size_t)a->rows + 1, cudaMemcpyDeviceToDevice) == cudaSuccess;
}

double cusparse_transpose_seconds(rowgemm_matrix *matrix) {
    static cusparseHandle_t handle;
    rowgemm_block a = rowgemm_matrix_block(matrix);
    int rows = (int)a.rows, cols = (int)rowgemm_matrix_cols(matrix), nnz = (int)a.nnz;
    void *offsets = NULL, *t_offsets = NULL, *t_columns = NULL, *t_values = NULL, *workspace = NULL;
    size_t bytes = 0;
#define ARGUMENTS                                                                                  \
    handle, rows, cols, nnz, a.values, offsets, a.columns, t_values, t_offsets, t_columns,         \
        CUDA_R_64F, CUSPARSE_ACTION_NUMERIC, CUSPARSE_INDEX_BASE_ZERO, CUSPARSE_CSR2CSC_ALG1
    bool failed = a.nnz > INT32_MAX || (!handle && cusparseCreate(&handle)) ||
                  cudaMalloc(&offsets, sizeof(int32_t) * ((size_t)rows + 1)) ||
                  cudaMalloc(&t_offsets, sizeof(int32_t) * ((size_t)cols + 1)) ||
                  cudaMalloc(&t_columns, sizeof(int32_t) * (size_t)nnz) ||
                  cudaMalloc(&t_values, sizeof(double) * (size_t)nnz) ||
                  !narrow_offsets(offsets, &a) ||
                  cusparseCsr2cscEx2_bufferSize(ARGUMENTS, &bytes) || cudaMalloc(&workspace, bytes);
    double seconds = 0;
    for (int run = 0; run < 2 && !failed; run++) { /* the first touches the new memory */
        double began = MPI_Wtime();
        failed = cusparseCsr2cscEx2(ARGUMENTS, workspace) || cudaDeviceSynchronize();
        seconds = MPI_Wtime() - began;
    }
    void *arrays[] = {offsets, t_offsets, t_columns, t_values, workspace};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        (void)cudaFree(arrays[i]);
    return failed ? -1 : seconds;
}
