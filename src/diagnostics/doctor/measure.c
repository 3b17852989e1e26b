/* Times a few products and exchanges, and fits a machine's rates to them. All ranks work at once,
 * as in a real job, and the slowest counts. */
#include "diagnostics/doctor/doctor.h"

#include "core/memory.h"
#include "diagnostics/machine.h"
#include "dist/comm/nodes.h"
#include "dist/multiply/multiply.h"
#include "dist/multiply/place.h"
#include "io/read.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TIMED_RUNS = 5, FIRST_MESSAGE_BYTES = 1 << 18, LONGEST_MESSAGE_BYTES = 1 << 26 };

/* Exchanges grow until one takes this long. */
static const double LONG_ENOUGH_SECONDS = 0.1;

/* For what a job's shape cannot show. A GPU's host has eight, on NVLink and with a 400 Gbit/s card
 * each. A CPU's has two sockets and one 100 Gbit/s card. All reach about four fifths of that. */
static const double ASSUMED[2][RG_MACHINE_FIGURES] = {{[RG_RANKS_PER_HOST] = 2,
                                                       [RG_FETCH_SECONDS] = 1e-4,
                                                       [RG_PEER_SECONDS] = 1e-5,
                                                       [RG_LINK_RATE] = 5e9,
                                                       [RG_NETWORK_RATE] = 1e10},
                                                      {[RG_RANKS_PER_HOST] = 8,
                                                       [RG_FETCH_SECONDS] = 4e-4,
                                                       [RG_PEER_SECONDS] = 1e-5,
                                                       [RG_LINK_RATE] = 3.6e11,
                                                       [RG_NETWORK_RATE] = 3.2e11}};

typedef struct timing {
    double seconds, products, left_entries, result_entries;
    double entries; /* of A, B and C */
} timing;

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Collective. The slowest rank's median. */
static rg_status settle(rg_team *team, rg_status status, double *runs, double *seconds) {
    qsort(runs, TIMED_RUNS, sizeof *runs, ascending);
    int64_t nanoseconds = 1 + llround(1e9 * runs[TIMED_RUNS / 2]);
    RG_TRY(rg_agree_max(team, status, &nanoseconds, 1));
    *seconds = 1e-9 * (double)nanoseconds;
    return RG_OK;
}

/* A is B unless it is named too. */
typedef struct trial {
    const char *b, *a;
} trial;

/* Collective over `all`. Multiplies on the transport's team, which may be a smaller one. */
static rg_status time_product(rg_team *all, rg_transport *transport, int threads, trial names,
                              timing *t) {
    rg_matrix own_a = {0}, b = {0};
    const rg_matrix *a = names.a ? &own_a : &b;
    rg_chain *chain = NULL;
    rg_chain_options options = {RG_F64, RG_PLUS_TIMES, .partition = RG_PARTITION_ROWS};
    rg_read_options reading = {.threads = threads};
    rg_run_stats stats = {0};
    double runs[TIMED_RUNS] = {0};
    rg_status status = rg_read(transport->team, names.b, reading, &b);
    if (status == RG_OK && names.a)
        status = rg_read(transport->team, names.a, reading, &own_a);
    if (status == RG_OK)
        status = rg_chain_place(transport, (const rg_matrix *[]){a, &b}, 2, &options, &chain);
    status = rg_agree(all, status);
    for (int run = -1; run < TIMED_RUNS && status == RG_OK; run++) {
        status = rg_multiply(chain, NULL, NULL, &stats);
        runs[rg_most(run, 0)] = stats.seconds;
    }
    *t = (timing){0, (double)stats.products, (double)a->nnz, (double)stats.nnz,
                  (double)(a->nnz + b.nnz + stats.nnz)};
    rg_chain_release(chain);
    rg_matrix_release(&own_a);
    rg_matrix_release(&b);
    return settle(all, status, runs, &t->seconds);
}

static void set(rg_machine *machine, rg_machine_figure figure, double value) {
    machine->figures[figure] = value;
    machine->measured[figure] = true;
}

enum { SMALLEST, MANY_TERMS, FEW_TERMS, LONG_ROWS, SHORT_ROWS, UNEVEN, GIANT_ROWS, TRIALS };

/* What a trial took beyond its start and these seconds for each product and entry. */
static double seconds_beyond(timing t, double start, double product, double entry) {
    return t.seconds - start - product * t.products - entry * t.entries;
}

/* Two meshes, with many and few products for each entry, give those two rates. What graphs take
 * beyond that is for being scattered: for the products where rows are long, and else for the rows.
 * A small graph and a few giant rows then show what the others leave unexplained.
 * Each term keeps a tenth of its trial's time, so that noise makes no rate negative. */
static void fit_rates(const timing *t, rg_machine *machine) {
    timing many = t[MANY_TERMS], few = t[FEW_TERMS], hubs = t[LONG_ROWS], random = t[SHORT_ROWS];
    double start = t[SMALLEST].seconds;
    double t1 = fmax(many.seconds - start, many.seconds / 2);
    double t2 = fmax(few.seconds - start, few.seconds / 2);
    double entry = (many.products * t2 - few.products * t1) /
                   (many.products * few.entries - few.products * many.entries);
    entry = fmin(fmax(entry, t2 / few.entries / 10), t2 / few.entries);
    double product = fmax(t1 - entry * many.entries, t1 / 10) / many.products;
    double rest = seconds_beyond(hubs, start, product, entry);
    double scattered = fmax(rest, hubs.seconds / 10) / hubs.products;
    rest = seconds_beyond(random, start, product + scattered, entry);
    set(machine, RG_START_SECONDS, start);
    set(machine, RG_PRODUCT_RATE, 1 / product);
    set(machine, RG_ENTRY_RATE, 1 / entry);
    set(machine, RG_SCATTERED_PRODUCT_RATE, 1 / scattered);
    set(machine, RG_SCATTERED_ROW_RATE, random.left_entries / fmax(rest, random.seconds / 10));
    timing giant = t[GIANT_ROWS];
    rest = seconds_beyond(t[UNEVEN], start, product + scattered, entry);
    set(machine, RG_UNEVEN_SECONDS, fmax(rest, 0));
    rest = seconds_beyond(giant, start, product + scattered, entry);
    set(machine, RG_LONG_ROW_ENTRY_RATE,
        rg_long_row_entries(giant.left_entries + giant.result_entries, giant.products) /
            fmax(rest, giant.seconds / 10));
}

static rg_status measure_kernels(const rowgemm_setup *setup, rg_transport *transport,
                                 rg_machine *machine) {
    static const trial names[2][TRIALS] = {
        {{.b = "gen:banded,n=64"},
         {.b = "gen:stencil27,n=32"},
         {.b = "gen:poisson3d,n=56"},
         {.b = "gen:rmat,n=4096,degree=32"},
         {.b = "gen:uniform,n=100000,degree=8"},
         {.b = "gen:rmat,n=256,degree=4"},
         {"gen:uniform,n=100000,cols=20000,degree=8", "gen:uniform,n=32,cols=100000,degree=8192"}},
        {{.b = "gen:banded,n=64"},
         {.b = "gen:stencil27,n=72"},
         {.b = "gen:poisson3d,n=128"},
         {.b = "gen:rmat,n=32768,degree=32"},
         {.b = "gen:uniform,n=1000000,degree=8"},
         {.b = "gen:rmat,n=131072,degree=1"},
         {"gen:uniform,n=1000000,cols=200000,degree=8",
          "gen:uniform,n=32,cols=1000000,degree=65536"}}};
    rg_team *team = transport->team;
    rg_team alone = {.comm = MPI_COMM_SELF, .borrowed = true, .size = 1, .host = team->host};
    rg_transport *local = NULL;
    timing t[TRIALS];
    rg_status status = RG_OK;
    RG_CHECK(rg_agree(team, rg_mpi_transport_open(&alone, transport->backend, false, &local)));
    for (int i = 0; i < TRIALS; i++)
        RG_CHECK(time_product(team, local, setup->threads, names[setup->device >= 0][i], &t[i]));
    fit_rates(t, machine);
done:
    if (local)
        local->close(local);
    return status;
}

static rg_status measure_fetch(rg_transport *transport, rg_machine *machine) {
    char name[64];
    timing t;
    (void)snprintf(name, sizeof name, "gen:banded,n=%lld", 64LL * transport->team->size);
    RG_TRY(time_product(transport->team, transport, 1, (trial){.b = name}, &t));
    set(machine, RG_FETCH_SECONDS, fmax(t.seconds - machine->figures[RG_START_SECONDS], 0));
    return RG_OK;
}

static rg_status time_exchange(rg_transport *transport, int to, int from, int64_t bytes,
                               double *seconds) {
    rg_backend *backend = transport->backend;
    char *data = NULL;
    double runs[TIMED_RUNS] = {0};
    rg_status status = rg_alloc(backend, 2, (size_t)bytes, &data, "a trial message");
    if (status == RG_OK)
        status = backend->memory->zero(backend, data, 2 * (size_t)bytes);
    status = rg_agree(transport->team, status);
    for (int run = -1; run < TIMED_RUNS && status == RG_OK; run++) {
        rg_exchange exchange = {0};
        double start = MPI_Wtime();
        if (to != transport->team->rank)
            status = rg_exchange_receive(&exchange, from, data + bytes, bytes);
        if (to != transport->team->rank && status == RG_OK)
            status = rg_exchange_send(&exchange, to, data, bytes);
        status = rg_agree(transport->team, rg_exchange_run(transport, status, &exchange));
        runs[rg_most(run, 0)] = MPI_Wtime() - start;
    }
    rg_release(backend, data);
    return settle(transport->team, status, runs, seconds);
}

/* Each of a ring's ranks sends to the one that is `shift` places on. Gives one rank's rate. */
static rg_status measure_ring(rg_transport *transport, const int64_t *ring, int64_t size,
                              int64_t shift, double *rate) {
    int64_t place = 0;
    while (ring[place] != transport->team->rank)
        place++;
    double seconds = 0;
    for (int64_t bytes = FIRST_MESSAGE_BYTES;
         bytes <= LONGEST_MESSAGE_BYTES && seconds < LONG_ENOUGH_SECONDS; bytes *= 4) {
        RG_TRY(time_exchange(transport, (int)ring[(place + shift) % size],
                             (int)ring[(place + size - shift) % size], bytes, &seconds));
        *rate = (double)bytes / seconds;
    }
    return RG_OK;
}

/* `order` has room for twice the ranks and one more. */
static rg_status measure_links(rg_transport *transport, int64_t *order, rg_machine *machine) {
    rg_team *team = transport->team;
    const rg_nodes *nodes = team->nodes;
    int64_t size = nodes ? nodes->size : team->size, largest = size;
    double rate = 0;
    RG_TRY(rg_agree_max(team, RG_OK, &largest, 1));
    set(machine, RG_RANKS_PER_HOST, (double)largest);
    for (int rank = 0; rank < team->size; rank++)
        order[rank] = rank;
    if (largest > 1) {
        RG_TRY(measure_ring(transport, nodes ? nodes->mates : order, size, 1, &rate));
        set(machine, RG_LINK_RATE, rate);
    }
    if (!nodes)
        return RG_OK;
    rg_bucket(nodes->node_of, team->size, team->size, order + team->size, order);
    RG_TRY(measure_ring(transport, order, team->size, largest, &rate));
    set(machine, RG_NETWORK_RATE, rate * (double)rg_least(largest, team->size - largest));
    return RG_OK;
}

static json_t *describe(const rowgemm_setup *setup, const rg_machine *machine) {
    char text[512];
    (void)snprintf(text, sizeof text,
                   "rowgemm doctor on %d rank(s): %.256s, backend %s, %d thread(s), transport %s%s",
                   setup->ranks, setup->gpu_name ? setup->gpu_name : "CPUs", setup->backend,
                   setup->threads, setup->transport,
                   setup->gpu_ranks > 1 || setup->shares_cores ? "; ranks shared a GPU or cores"
                                                               : "");
    return rg_machine_describe(machine, rg_json_text(text));
}

rg_status rg_measure_machine(const rowgemm_setup *setup, rg_transport *transport, char **json) {
    rg_team *team = transport->team;
    rg_machine machine = {0};
    int64_t *order = NULL;
    memcpy(machine.figures, ASSUMED[setup->device >= 0], sizeof machine.figures);
    rg_status status = rg_host_alloc(2 * (int64_t)team->size + 1, sizeof *order, &order, "a ring");
    RG_CHECK(rg_agree(team, status));
    RG_CHECK(measure_kernels(setup, transport, &machine));
    if (team->size > 1) {
        RG_CHECK(measure_fetch(transport, &machine));
        RG_CHECK(measure_links(transport, order, &machine));
    }
    status = rg_agree(team, rg_dump_json(describe(setup, &machine),
                                         JSON_INDENT(2) | JSON_REAL_PRECISION(3), json));
done:
    free(order);
    return status;
}
