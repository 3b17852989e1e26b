/* Compares pruning on the GPU with the CPU's, on rows around every length at which it changes
 * method. Prints the number of cases. Exits with 77 if there is no GPU. */
#include "core/block.h"
#include "core/pruning.h"
#include "cpu/cpu.h"
#include "gpu/gpu.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static rg_backend host = {.plain_memory = true};

static const int64_t lengths[] = {7,   0,   1,   2,   19,  20,   21,    31,    32, 33,    64,    65,
                                  125, 127, 128, 129, 257, 1000, 16384, 16385, 0,  20011, 140001};
enum { ROWS = sizeof lengths / sizeof *lengths, COLS = 1 << 20 };
typedef enum spread { RANDOM, TIED, RISING, LAST_BITS, SPECIAL, SPREADS } spread;

static uint64_t next_random(void) {
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return state >> 11;
}

static double draw_real(spread kind, int64_t at) {
    static const double special[] = {0, 1, 5e-324, 1e-40, 1e38, 1e308, INFINITY, NAN};
    double sizes[] = {(double)next_random() * 0x1p-51, (double)(next_random() >> 50), (double)at,
                      1 + (double)(next_random() >> 45) * 0x1p-52, special[next_random() >> 50]};
    return next_random() >> 52 ? sizes[kind] : -sizes[kind];
}

static uint64_t draw_integer(spread kind, int64_t at) {
    static const uint64_t special[] = {0, 1, INT64_MAX, UINT64_C(1) << 63};
    uint64_t sizes[] = {next_random() << 11, next_random() >> 50, (uint64_t)at,
                        (UINT64_C(1) << 60) + (next_random() >> 45), special[next_random() >> 51]};
    return next_random() >> 52 ? sizes[kind] : -sizes[kind];
}

static rg_status make_rows(rg_type type, spread kind, rg_csr *c) {
    *c = (rg_csr){.rows = ROWS, .cols = COLS};
    RG_TRY(rg_host_alloc_zeroed(ROWS + 1, sizeof *c->offsets, &c->offsets, "offsets"));
    for (int i = 0; i < ROWS; i++)
        c->nnz = c->offsets[i + 1] = c->offsets[i] + lengths[i];
    RG_TRY(rg_csr_alloc_entries(&host, type, c, "entries"));
    for (int i = 0; i < ROWS; i++)
        for (int64_t at = 0; at < lengths[i]; at++)
            c->columns[c->offsets[i] + at] = (int32_t)(3 * at + i);
    int64_t parts = type == RG_BOOL ? 0 : c->nnz * (rg_type_is_complex(type) ? 2 : 1);
    for (int64_t at = 0; at < parts; at++) {
        if (rg_type_is_integer(type))
            ((uint64_t *)c->values)[at] = draw_integer(kind, at);
        else if (type == RG_F32 || type == RG_C64)
            ((float *)c->values)[at] = (float)draw_real(kind, at);
        else /* Two hypots may round apart, so moduli an ulp apart have no one order. */
            ((double *)c->values)[at] =
                draw_real(type == RG_C128 && kind == LAST_BITS ? TIED : kind, at);
    }
    return RG_OK;
}

static rg_status move(rg_backend *gpu, bool up, rg_type type, const rg_csr *csr, rg_csr *copy) {
    rg_backend *to = up ? gpu : &host;
    *copy = (rg_csr){.rows = csr->rows, .cols = csr->cols, .nnz = csr->nnz};
    RG_TRY(rg_alloc(to, csr->rows + 1, sizeof *copy->offsets, &copy->offsets, "offsets"));
    RG_TRY(rg_csr_alloc_entries(to, type, copy, "entries"));

    rg_status (*transfer)(rg_backend *, void *, const void *, size_t) =
        up ? gpu->memory->upload : gpu->memory->download;
    RG_TRY(transfer(gpu, copy->offsets, csr->offsets, (size_t)(csr->rows + 1) * sizeof(int64_t)));
    RG_TRY(transfer(gpu, copy->columns, csr->columns, (size_t)csr->nnz * sizeof(int32_t)));
    return transfer(gpu, copy->values, csr->values, (size_t)csr->nnz * rg_type_bytes(type));
}

static bool equal(rg_type type, const rg_csr *x, const rg_csr *y) {
    return x->nnz == y->nnz &&
           !memcmp(x->offsets, y->offsets, (size_t)(x->rows + 1) * sizeof(int64_t)) &&
           !memcmp(x->columns, y->columns, (size_t)x->nnz * sizeof(int32_t)) &&
           (type == RG_BOOL || !memcmp(x->values, y->values, (size_t)x->nnz * rg_type_bytes(type)));
}

static rg_csr without_first_row(rg_csr csr) {
    csr.offsets++;
    csr.rows--;
    csr.nnz -= lengths[0];
    return csr;
}

static rg_status compare(rg_backend *cpu, rg_backend *gpu, rg_type type, const rg_pruning *pruning,
                         rg_csr on_host, rg_csr on_device) {
    rg_status status = RG_OK;
    rg_csr expected = {0}, kept = {0}, found = {0};
    RG_CHECK(cpu->kernel->prune(cpu, type, pruning, &on_host, &expected));
    RG_CHECK(gpu->kernel->prune(gpu, type, pruning, &on_device, &kept));
    if (kept.offsets)
        RG_CHECK(move(gpu, false, type, &kept, &found));
    if (kept.offsets ? !equal(type, &expected, &found) : expected.nnz != on_host.nnz)
        status = rg_fail(RG_WRONG_RESULT, "%s, drop %d at %g, top-k %d", rg_type_name(type),
                         pruning->drop, pruning->tolerance, (int)pruning->top_k);
done:
    rg_csr_release(cpu, &expected);
    rg_csr_release(gpu, &kept);
    rg_csr_release(&host, &found);
    return status;
}

static rg_status try_spread(rg_backend *cpu, rg_backend *gpu, rg_type type, spread kind,
                            int *cases) {
    static const rg_pruning prunings[] = {
        {.top_k = 1},
        {.top_k = 20},
        {.top_k = 64},
        {.top_k = 65},
        {.top_k = 128},
        {.top_k = 16384},
        {.top_k = 1LL << 40},
        {.drop = true, .tolerance = 0},
        {.drop = true, .tolerance = 3},
        {.drop = true, .tolerance = 3.9, .top_k = 20},
        {.drop = true, .tolerance = 1, .top_k = 500},
        {.drop = true, .tolerance = 0x1p60, .top_k = 3},
        {.drop = true, .tolerance = INFINITY},
        {.part = RG_PART_UPPER, .first_row = 300, .top_k = 20},
        {.no_diagonal = true, .first_row = 3, .top_k = 64},
        {.no_diagonal = true, .part = RG_PART_LOWER, .first_row = 300},
        {.top_k = 20, .keep = RG_KEEP_LARGEST},
        {.top_k = 2000, .keep = RG_KEEP_SMALLEST},
        {.top_k = 7, .keep = RG_KEEP_SMALLEST, .drop = true, .tolerance = 1},
        {.top_k = 65, .keep = RG_KEEP_LARGEST, .at_least = true, .least = 2},
        {.top_k = 3, .at_least = true, .least = -1.5}};
    rg_status status = RG_OK;
    rg_csr on_host = {0}, on_device = {0};
    RG_CHECK(make_rows(type, kind, &on_host));
    RG_CHECK(move(gpu, true, type, &on_host, &on_device));
    for (size_t i = 0; i < sizeof prunings / sizeof *prunings; i++) {
        if (rg_type_is_complex(type) &&
            (prunings[i].at_least || prunings[i].keep != RG_KEEP_MAGNITUDE))
            continue;
        RG_CHECK(compare(cpu, gpu, type, &prunings[i], without_first_row(on_host),
                         without_first_row(on_device)));
        ++*cases;
    }
done:
    rg_csr_release(&host, &on_host);
    rg_csr_release(gpu, &on_device);
    return status == RG_OK ? RG_OK : rg_fail(status, "spread %d: %s", kind, rg_message());
}

int main(void) {
    enum { SKIPPED = 77 };
    rg_backend *cpu = NULL, *gpu = NULL;
    int devices = 0, cases = 0;
    rg_status status = RG_OK;
    RG_CHECK(rg_gpu_count(&devices));
    RG_CHECK(rg_cpu_open(1, &cpu));
    RG_CHECK(rg_gpu_open(0, NULL, false, &gpu));
    for (int type = 0; type < RG_TYPE_COUNT; type++)
        for (int kind = 0; kind < (type == RG_BOOL ? 1 : SPREADS); kind++)
            RG_CHECK(try_spread(cpu, gpu, (rg_type)type, (spread)kind, &cases));
    printf("%d cases agree\n", cases);
done:
    if (status != RG_OK)
        printf("%s\n", rg_message());
    if (gpu)
        gpu->memory->close(gpu);
    if (cpu)
        cpu->memory->close(cpu);
    return devices == 0 ? SKIPPED : status != RG_OK;
}
