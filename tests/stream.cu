/* Uses the library from CUDA C++, with the caller's stream and device arrays, on one rank. */
#include "rowgemm.h"

#include <cstdio>
#include <cstdlib>
#include <vector>

#define EXPECT(condition) expect(condition, #condition)

static void expect(bool holds, const char *text) {
    if (holds)
        return;
    std::fprintf(stderr, "%s (latest message: %s)\n", text, rowgemm_message());
    std::exit(1);
}

constexpr int ROWS = 256;

/* `scale` times a cyclic shift. It starts late, so that work which ignores the stream goes wrong.
 */
__global__ void make_shift(int *offsets, int *columns, double *values, double scale) {
    for (long long began = clock64(); clock64() - began < 20000000;) {
    }
    int row = threadIdx.x;
    offsets[row + 1] = row + 1;
    columns[row] = (row + 1) % ROWS;
    values[row] = scale;
}

template <typename T>
static T *zeroed(cudaStream_t stream, int count) {
    T *array = nullptr;
    EXPECT(cudaMalloc(&array, count * sizeof(T)) == cudaSuccess);
    EXPECT(cudaMemsetAsync(array, 0, count * sizeof(T), stream) == cudaSuccess);
    return array;
}

template <typename T>
static std::vector<T> fetched(const void *array) {
    std::vector<T> copy(ROWS);
    EXPECT(cudaMemcpy(copy.data(), array, ROWS * sizeof(T), cudaMemcpyDeviceToHost) == cudaSuccess);
    return copy;
}

static void expect_square(rowgemm_matrix *a, double scale) {
    rowgemm_matrix *c = nullptr;
    EXPECT(rowgemm_multiply(a, a, nullptr, &c) == ROWGEMM_OK);
    rowgemm_block block = rowgemm_matrix_block(c);
    EXPECT(block.location == ROWGEMM_DEVICE && block.nnz == ROWS);
    std::vector<int32_t> columns = fetched<int32_t>(block.columns);
    std::vector<double> values = fetched<double>(block.values);
    for (int row = 0; row < ROWS; row++)
        EXPECT(columns[row] == (row + 2) % ROWS && values[row] == scale * scale);
    rowgemm_matrix_destroy(c);
}

int main(int argc, char **argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    cudaStream_t stream = nullptr;
    EXPECT(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    rowgemm_context *context = nullptr;
    EXPECT(rowgemm_context_create(MPI_COMM_WORLD, stream, nullptr, &context) == ROWGEMM_OK);

    int *offsets = zeroed<int>(stream, ROWS + 1);
    int *columns = zeroed<int>(stream, ROWS);
    double *values = zeroed<double>(stream, ROWS);
    make_shift<<<1, ROWS, 0, stream>>>(offsets, columns, values, 2);
    rowgemm_csr csr = {ROWS, ROWS, offsets, columns, values, "f64", 4, 4, ROWGEMM_DEVICE};
    rowgemm_matrix *a = nullptr;
    EXPECT(rowgemm_matrix_from_csr(context, &csr, &a) == ROWGEMM_OK);
    expect_square(a, 2);
    make_shift<<<1, ROWS, 0, stream>>>(offsets, columns, values, 3);
    EXPECT(rowgemm_matrix_set_values(a, values, ROWGEMM_DEVICE) == ROWGEMM_OK);
    expect_square(a, 3);
    rowgemm_matrix_destroy(a);
    EXPECT(rowgemm_matrix_borrow_csr(context, &csr, &a) == ROWGEMM_OK);
    make_shift<<<1, ROWS, 0, stream>>>(offsets, columns, values, 4);
    expect_square(a, 4);
    rowgemm_matrix *misaligned = nullptr;
    csr.values = reinterpret_cast<float *>(values) + 1;
    EXPECT(rowgemm_matrix_borrow_csr(context, &csr, &misaligned) == ROWGEMM_UNSUPPORTED);

    rowgemm_matrix_destroy(a);
    rowgemm_context_destroy(context);
    EXPECT(cudaFree(offsets) == cudaSuccess && cudaFree(columns) == cudaSuccess);
    EXPECT(cudaFree(values) == cudaSuccess && cudaStreamDestroy(stream) == cudaSuccess);
    std::printf("passed\n");
    return MPI_Finalize();
}
