/* Building and running an exchange, over any transport. */
#include "dist/comm/transport.h"

#include "core/arrays.h"
#include "core/limits.h"
#include "core/memory.h"

#include <stdlib.h>

static rg_status add(rg_exchange *exchange, rg_transfer whole) {
    for (int64_t done = 0; done < whole.bytes; done += rg_limits.message_bytes) {
        if (exchange->count == exchange->capacity) {
            int capacity = 2 * exchange->capacity + 16;
            RG_TRY(rg_host_resize(capacity, sizeof whole, &exchange->transfers, "transfers"));
            exchange->capacity = capacity;
        }
        exchange->transfers[exchange->count++] =
            (rg_transfer){whole.peer, whole.sending, (char *)whole.data + done,
                          rg_least(whole.bytes - done, rg_limits.message_bytes)};
    }
    return RG_OK;
}

rg_status rg_exchange_send(rg_exchange *exchange, int peer, const void *data, int64_t bytes) {
    return add(exchange, (rg_transfer){peer, true, (void *)data, bytes});
}

rg_status rg_exchange_receive(rg_exchange *exchange, int peer, void *data, int64_t bytes) {
    return add(exchange, (rg_transfer){peer, false, data, bytes});
}

void rg_exchange_release(rg_exchange *exchange) {
    free(exchange->transfers);
    *exchange = (rg_exchange){0};
}

rg_status rg_exchange_start(rg_transport *transport, rg_status status,
                            const rg_exchange *exchange) {
    rg_backend *backend = transport->backend;
    if (status == RG_OK && exchange->count > 0)
        status = backend->memory->finish(backend);
    if (status == RG_OK && transport->stage)
        status = transport->stage(transport, exchange);
    RG_TRY(rg_agree(transport->team, status));
    return transport->post(transport, exchange);
}

rg_status rg_exchange_run(rg_transport *transport, rg_status status, rg_exchange *exchange) {
    status = rg_exchange_start(transport, status, exchange);
    if (status == RG_OK)
        status = transport->wait(transport, exchange);
    rg_exchange_release(exchange);
    return status;
}
