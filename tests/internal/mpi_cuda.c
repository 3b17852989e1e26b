/* Checks what the mpi-cuda transport hands to MPI: mpi_cuda mock|gpu. The program stands in for a
 * CUDA-aware MPI that delivers each send to the next receive, so it needs none. */
#include "rig.h"

#include <dlfcn.h>

enum { MOST_BYTES = 2 << 20 };

static const void *sent;
static int delivered;

static bool exports(const void *memory) {
    uint64_t handle[8];
    if (mock.arena)
        return (uintptr_t)memory - (uintptr_t)mock.exportable < mock.exportable_bytes;
    /* From the driver, so that a build without CUDA links. */
    int (*get_handle)(void *handle, const void *memory) = NULL;
    *(void **)&get_handle = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuIpcGetMemHandle");
    return get_handle && get_handle(handle, memory) == 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */
int MPI_Isend(const void *data, int bytes, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request) {
    (void)bytes;
    (void)peer;
    REQUIRE(exports(data));
    sent = data;
    return PMPI_Isend(&delivered, 0, type, MPI_PROC_NULL, tag, comm, request);
}

int MPI_Irecv(void *data, int bytes, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request) {
    (void)peer;
    REQUIRE(data == (const char *)sent + bytes); /* in the same buffer */
    REQUIRE(rig.backend->memory->copy_aside(rig.backend, data, sent, (size_t)bytes) == RG_OK);
    delivered++;
    return PMPI_Irecv(&delivered, 0, type, MPI_PROC_NULL, tag, comm, request);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void check_exchange(int bytes) {
    static char message[MOST_BYTES], arrived[MOST_BYTES];
    rg_backend *backend = rig.backend;
    rg_exchange exchange = {0};
    char *memory = NULL;
    for (int i = 0; i < bytes; i++)
        message[i] = (char)below(128);
    REQUIRE(rg_alloc(backend, 2, (size_t)bytes, &memory, "a test") == RG_OK);
    REQUIRE(backend->memory->upload(backend, memory, message, (size_t)bytes) == RG_OK);
    REQUIRE(rg_exchange_send(&exchange, 1, memory, bytes) == RG_OK);
    REQUIRE(rg_exchange_receive(&exchange, 1, memory + bytes, bytes) == RG_OK);
    REQUIRE(rg_exchange_run(rig.transport, RG_OK, &exchange) == RG_OK);
    REQUIRE(backend->memory->download(backend, arrived, memory + bytes, (size_t)bytes) == RG_OK);
    REQUIRE(memcmp(arrived, message, (size_t)bytes) == 0);
    rg_release(backend, memory);
}

int main(int argc, char **argv) {
    rig_open(&argc, &argv);
    REQUIRE(rg_mpi_transport_open(&rig.team, rig.backend, true, &rig.transport) == RG_OK);
    check_exchange(1001);
    check_exchange(MOST_BYTES); /* the buffer has to grow */
    check_exchange(7);
    printf("%d by %s\n", delivered, rig.transport->name);
    rig_close();
    return mock.exportable != NULL;
}
