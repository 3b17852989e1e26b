/* Checks how the GPU kernels use shared memory: shared_memory geometry|limit. `geometry` is
 * arithmetic alone, and covers GPUs that are not at hand. */
#include "gpu/launch.cuh"
#include "gpu/spgemm/geometry.cuh"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            printf("line %d: %s\n", __LINE__, #condition);                                         \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

using namespace rg;

/* The library does not export its own. */
rg_status rg_cuda(cudaError_t result, const char *) {
    return result == cudaSuccess ? RG_OK : RG_DEVICE_FAILED;
}

static void check_geometry(int bytes, int value_bytes) {
    Geometry geometry = {};
    geometry.value_bytes = value_bytes;
    geometry.largest_block_bytes = geometry.multiprocessor_bytes = bytes;
    REQUIRE(geometry.bitmap_capacity(LARGEST_BLOCK, 1) <= UINT16_MAX);
    /* A row may be launched with the next larger block, which must then hold it too. */
    for (int size = SMALLEST_TREE_BLOCK; size < LARGEST_BLOCK; size++)
        for (int64_t width = 64; width <= INT32_MAX; width += width / 64)
            REQUIRE(geometry.tree_shape(size + 1, int32_t(width), true).capacity >=
                    geometry.tree_shape(size, int32_t(width), true).capacity);
}

static __global__ void write_shared(int at) {
    dynamic_shared()[at] = 1;
}

/* A lower limit would fail the launch of another context that has just raised it. */
static void check_limit() {
    int most = 0;
    REQUIRE(!cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    for (int bytes : {50 << 10, most, 49 << 10}) {
        cudaFuncAttributes attributes;
        REQUIRE(launch(write_shared, {1, 1, size_t(bytes)}, nullptr, bytes - 1) == RG_OK);
        REQUIRE(!cudaDeviceSynchronize() && !cudaFuncGetAttributes(&attributes, write_shared));
        REQUIRE(attributes.maxDynamicSharedSizeBytes == most);
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    if (strcmp(argv[1], "limit") == 0) {
        check_limit();
        return 0;
    }
    for (int kilobytes : {64, 96, 100, 164, 228, 512, 1024})
        for (int value_bytes : {0, 4, 8, 16})
            check_geometry(kilobytes << 10, value_bytes);
    return 0;
}
