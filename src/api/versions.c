/* The versions of rowgemm and of the libraries under it. */
#include "dist/comm/transport_nccl.h"
#include "dist/order/graph.h"
#include "gpu/gpu.h"
#include "io/matlab/matlab.h"
#include "io/packed/archive.h"
#include "rowgemm.h"

#include <hdf5.h>
#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

enum { MAX_COMPONENTS = 16, TEXT_BYTES = 128 };
static rowgemm_component components[MAX_COMPONENTS];
static char texts[MAX_COMPONENTS][TEXT_BYTES];
static int count;

static void add(const char *name, const char *version) {
    components[count++] = (rowgemm_component){name, version};
}

static void add_numbers(const char *name, int major, int minor, int patch) {
    (void)snprintf(texts[count], TEXT_BYTES, patch < 0 ? "%d.%d" : "%d.%d.%d", major, minor, patch);
    add(name, major > 0 ? texts[count] : NULL);
}

/* The first phrase of the library's description, with its white space tidied. */
static void add_mpi(void) {
    static char description[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(description, &length);
    char *end = texts[count];
    for (const char *at = description; !strchr(",\n", *at) && end < texts[count] + TEXT_BYTES - 1;
         at++)
        if (!strchr(" \t", *at) || !strchr(" \t", at[1]))
            *end++ = *at == '\t' ? ' ' : *at;
    add("mpi", texts[count]);
}

static void list_components(void) {
    add("rowgemm", ROWGEMM_VERSION);
    add_mpi();
    int cuda = rg_gpu_runtime_version();
    add_numbers("cuda", cuda / 1000, cuda % 1000 / 10, -1);
    int cusparse = rg_gpu_cusparse_version();
    add_numbers("cusparse", cusparse / 1000, cusparse % 1000 / 100, cusparse % 100);
    int nccl = rg_nccl_version();
    add_numbers("nccl", nccl / 10000, nccl % 10000 / 100, nccl % 100);
    unsigned hdf5[3] = {0};
    H5get_libversion(&hdf5[0], &hdf5[1], &hdf5[2]);
    add_numbers("hdf5", (int)hdf5[0], (int)hdf5[1], (int)hdf5[2]);
    add("zlib", zlibVersion());
    add("jansson", JANSSON_VERSION);
    add("pt-scotch", rg_scotch_version());
    add("compiler", __VERSION__);
    add("libarchive", rg_libarchive_version());
    int matio[3];
    rg_matio_version(matio);
    add_numbers("matio", matio[0], matio[1], matio[2]);
}

const rowgemm_component *rowgemm_component_at(int index) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, list_components);
    return index >= 0 && index < count ? &components[index] : NULL;
}
