#include "dist/matrix/given_order.h"

#include "core/block.h"
#include "core/rows.h"

static const char what[] = "the order of the entries";

/* `ranks` is the scan of the marks, so a row's new offset is the rank at its old one. */
static rg_status merge_duplicates(rg_csr *block, const int64_t *ranks, rg_given_order *order) {
    rg_backend *home = order->home;
    rg_csr merged = {block->rows, block->cols, .nnz = order->stored};
    rg_status status = RG_OK;
    RG_CHECK(rg_alloc(home, merged.nnz + 1, sizeof(int64_t), &order->starts, what));
    RG_CHECK(rg_csr_alloc(home, RG_BOOL, &merged, "a block of a matrix"));
    RG_CHECK(home->import->list_distinct(home, block, ranks, order->starts, merged.columns));
    RG_CHECK(home->rows->gather(home, merged.offsets, ranks, block->offsets, block->rows + 1,
                                sizeof(int64_t)));
    rg_csr replaced = *block;
    *block = merged;
    merged = replaced;
done:
    rg_csr_release(home, &merged);
    return status;
}

rg_status rg_given_order_find(rg_backend *home, rg_csr *block, rg_given_order *order) {
    *order = (rg_given_order){.home = home, .given = block->nnz};
    int64_t *ranks = NULL;
    rg_status status = RG_OK;
    RG_CHECK(rg_alloc(home, block->nnz, sizeof(int64_t), &order->sources, what));
    RG_CHECK(home->import->sort(home, block, order->sources));
    RG_CHECK(rg_alloc(home, block->nnz + 1, sizeof *ranks, &ranks, "finding duplicates"));
    RG_CHECK(home->import->mark_distinct(home, block, ranks));
    RG_CHECK(home->rows->scan(home, ranks, block->nnz, &order->stored));
    if (order->stored < order->given)
        status = merge_duplicates(block, ranks, order);
done:
    rg_release(home, ranks);
    return status;
}

static rg_status copy_places(const rg_given_order *order, const int64_t *places, int64_t count,
                             rg_backend *home, int64_t **copy) {
    if (!places)
        return RG_OK;
    RG_TRY(rg_alloc(home, count, sizeof *places, copy, what));
    return rg_copy(home, *copy, order->home, places, count, sizeof *places);
}

/* What stays on a device is lost to every later product. */
static bool is_small(const rg_given_order *order, int64_t free_bytes) {
    int64_t places = order->given + (order->starts ? order->stored : 0);
    return places * (int64_t)sizeof(int64_t) <= free_bytes / 4;
}

static rg_status copy_to(const rg_given_order *order, rg_backend *home, rg_given_order *copy) {
    *copy = (rg_given_order){home, order->given, .stored = order->stored};
    RG_TRY(copy_places(order, order->sources, order->given, home, &copy->sources));
    return copy_places(order, order->starts, order->stored + 1, home, &copy->starts);
}

rg_status rg_given_order_copy(const rg_given_order *order, rg_backend *home, rg_backend *host,
                              rg_given_order *copy) {
    *copy = (rg_given_order){0};
    if (!order->home)
        return RG_OK;
    return copy_to(order, is_small(order, rg_memory_available(home)) ? home : host, copy);
}

static rg_status move_to(rg_given_order *order, rg_backend *home) {
    rg_given_order moved;
    rg_status status = copy_to(order, home, &moved);
    rg_given_order unused = status == RG_OK ? *order : moved;
    if (status == RG_OK)
        *order = moved;
    rg_given_order_release(&unused);
    return status;
}

rg_status rg_given_order_yield(rg_given_order *order, rg_backend *host) {
    bool stays = !order->home || is_small(order, rg_memory_available(order->home));
    return stays ? RG_OK : move_to(order, host);
}

static rg_status arrange(const rg_given_order *order, rg_type type, rg_backend *from,
                         const void *given, rg_backend *to, void *stored) {
    rg_backend *home = order->home;
    size_t size = rg_type_bytes(type);
    void *brought = NULL, *arranged = NULL;
    rg_status status = RG_OK;
    if (from != home) {
        RG_CHECK(rg_alloc(home, order->given, size, &brought, "new values"));
        RG_CHECK(rg_copy(home, brought, from, given, order->given, size));
    }
    if (to != home)
        RG_CHECK(rg_alloc(home, order->stored, size, &arranged, "new values"));
    RG_CHECK(home->import->arrange(home, type, order, brought ? brought : given,
                                   arranged ? arranged : stored));
    if (arranged)
        status = rg_copy(to, stored, home, arranged, order->stored, size);
done:
    rg_release(home, arranged);
    rg_release(home, brought);
    return status;
}

rg_status rg_given_order_apply(rg_given_order *order, rg_backend *host, rg_type type,
                               rg_backend *from, const void *given, rg_backend *to, void *stored) {
    rg_status status = arrange(order, type, from, given, to, stored);
    if (status != RG_OVER_BUDGET)
        return status;
    RG_TRY(move_to(order, host));
    return arrange(order, type, from, given, to, stored);
}

void rg_given_order_release(rg_given_order *order) {
    if (order->home) {
        rg_release(order->home, order->starts);
        rg_release(order->home, order->sources);
    }
    *order = (rg_given_order){0};
}
