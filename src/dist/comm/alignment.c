#include "dist/comm/alignment.h"

#include "core/memory.h"

/* The stand-ins may take one part in this many of the free memory. */
enum { PARTS_FOR_STAND_INS = 3 };

/* The bytes of a transfer's stand-in; 0 if it needs none, or none fits in `room`. */
static int64_t stand_in_bytes(const rg_transport *transport, const rg_transfer *transfer,
                              int64_t room) {
    int64_t bytes = (transfer->bytes + RG_ALIGNMENT - 1) / RG_ALIGNMENT * RG_ALIGNMENT;
    bool needed =
        (uintptr_t)transfer->data % RG_ALIGNMENT != 0 && transfer->bytes >= transport->aligned_from;
    return needed && bytes <= room ? bytes : 0;
}

rg_status rg_align_transfers(const rg_transport *transport, rg_exchange *exchange) {
    rg_backend *backend = transport->backend;
    if (transport->aligned_from == 0)
        return RG_OK;
    int64_t room = rg_memory_available(backend) / PARTS_FOR_STAND_INS;
    int64_t total = 0;
    for (int i = 0; i < exchange->count; i++)
        total += stand_in_bytes(transport, &exchange->transfers[i], room - total);
    if (total == 0)
        return RG_OK;
    rg_status status = rg_alloc(backend, total, 1, &exchange->stand_ins, "aligned messages");
    if (status != RG_OK)
        return status == RG_OVER_BUDGET ? RG_OK : status;
    for (int64_t i = 0, at = 0; i < exchange->count; i++) {
        rg_transfer *transfer = &exchange->transfers[i];
        int64_t bytes = stand_in_bytes(transport, transfer, room - at);
        if (bytes == 0)
            continue;
        transfer->unaligned = transfer->data;
        transfer->data = exchange->stand_ins + at;
        at += bytes;
        if (transfer->sending)
            RG_TRY(
                rg_copy(backend, transfer->data, backend, transfer->unaligned, transfer->bytes, 1));
    }
    return RG_OK;
}

rg_status rg_unalign_transfers(const rg_transport *transport, rg_status status,
                               rg_exchange *exchange) {
    rg_backend *backend = transport->backend;
    for (int i = 0; i < exchange->count && exchange->stand_ins && status == RG_OK; i++) {
        const rg_transfer *transfer = &exchange->transfers[i];
        if (transfer->unaligned && !transfer->sending)
            status =
                rg_copy(backend, transfer->unaligned, backend, transfer->data, transfer->bytes, 1);
    }
    rg_release(backend, exchange->stand_ins);
    exchange->stand_ins = NULL;
    return status;
}
