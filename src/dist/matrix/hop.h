/* A hop moves listed rows from the ranks that have them to the ranks that ask. A fetch is one hop,
 * from the rows' owners, or two, the second from the relays of the asker's node.
 *
 * Only peers take part in each step, which fails as rg_swap_notes does. */
#ifndef RG_DIST_MATRIX_HOP_H
#define RG_DIST_MATRIX_HOP_H

#include "core/clock.h"
#include "core/rows.h"
#include "dist/comm/nodes.h"
#include "dist/comm/transport.h"

typedef enum rg_row_part {
    RG_LENGTHS = 1,
    RG_COLUMNS = 2,
    RG_VALUES = 4,
    RG_PATTERN = RG_LENGTHS | RG_COLUMNS,
    RG_WHOLE_ROWS = RG_PATTERN | RG_VALUES
} rg_row_part;

/* What one rank asks of this one, out of one owner's rows. */
typedef struct rg_order {
    int asker, owner;
} rg_order;

typedef struct rg_hop {
    /* Set these and zero the rest. */
    rg_transport *transport;
    rg_type type;
    rg_clock *clock;
    const rg_nodes *relays; /* NULL if owners are asked */

    /* The rows that this rank asks for, in global order. On the host, ranks + 1 of each: where each
     * owner's start. */
    rg_csr gathered;
    int64_t *need_rows, *need_entries;

    /* What it is asked for. Its own orders come last, after the `foreign` ones. On the host,
     * order_count + 1 of each: where each order starts. */
    rg_order *orders;
    int order_count, foreign;
    int64_t *serve_rows, *serve_entries;
    rg_row_list served;
    int64_t *served_lengths;
    rg_csr packed; /* the foreign orders' entries; its own go straight to `gathered` */

    rg_exchange exchange;
    rg_row_part moving; /* 0 unless a start awaits its wait */
    bool has_lengths, values_packed;
} rg_hop;

/* The rank that is asked for an owner's rows. */
static inline int rg_hop_server(const rg_hop *hop, int owner) {
    return hop->relays ? (int)hop->relays->mates[hop->relays->relay_of[owner]] : owner;
}

/* The backend memory that lists this many requested rows: their offsets, lengths and numbers. */
static inline int64_t rg_hop_request_bytes(int64_t rows) {
    return (rows + 1) * (int64_t)(2 * sizeof(int64_t) + sizeof(int32_t));
}

/* ---- Planning (hop_plan.c), in this order. Backend memory is taken from `allowance`. ---- */

/* Allocates the tables. The caller then fills in need_rows. */
rg_status rg_hop_open(rg_hop *hop);

/* Takes the orders, from how many rows each rank asks of this owner, or by asking the node. */
void rg_hop_take_orders(rg_hop *hop, const int64_t *rows_asked);
rg_status rg_hop_swap_orders(rg_hop *hop);

/* Sends each server its part of the list of needed rows, and so fills in `served`. */
rg_status rg_hop_request(rg_hop *hop, const int32_t *needed, int64_t *allowance);

/* Measures the served rows in `source`, and tells each asker how many entries it will get. */
rg_status rg_hop_measure(rg_hop *hop, const rg_csr *source);

rg_status rg_hop_allocate_gathered(rg_hop *hop, int64_t *allowance);
rg_status rg_hop_allocate_packed(rg_hop *hop, int64_t *allowance);

/* ---- Moving (hop.c) ---- */

/* Packs a part of the served rows and starts to move it. Lengths move only once. */
rg_status rg_hop_start(rg_hop *hop, const rg_csr *source, rg_row_part part);

/* Returns once what was started, if anything, is in `gathered`. */
rg_status rg_hop_wait(rg_hop *hop);

/* After a failure, whose message it keeps, waits until the transport lets go of the memory. */
void rg_hop_abandon(rg_hop *hop);

/* Releases what only serving needs. */
void rg_hop_stop_serving(rg_hop *hop);

/* Abandons it, releases everything and clears `hop`, which may be clear already. */
void rg_hop_release(rg_hop *hop);

#endif
