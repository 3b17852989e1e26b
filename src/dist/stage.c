/* One product of a chain: cutting A's rows into ranges whose fetches fit, and overlapping them. */
#include "dist/range.h"

#include "core/memory.h"

typedef struct range_cutter {
    const rg_stage *stage;
    rg_csr *a;
    bool intermediate;
    int64_t first_row;  /* of `a` among the rank's rows */
    int64_t next, step; /* the next range's first row in `a`, and the rows to try for it */
    int64_t free_bytes;
    bool several;  /* one range does not do, on some rank */
    bool more;     /* some rank has rows from `next` on */
    bool cornered; /* some row does not fit its part, so takes all there is */
} range_cutter;

static rg_status try_range(rg_run *run, const range_cutter *cutter, rg_range *range,
                           rg_room *room) {
    int64_t left = cutter->a->rows - cutter->next;
    int64_t rows = cutter->cornered ? 1 : cutter->step;
    int64_t parts = cutter->several ? RG_PARTS_FOR_SEVERAL : RG_PARTS_FOR_ONE_RANGE;
    parts *= cutter->stage->later > 1 ? cutter->stage->later : 1;
    *range = (rg_range){.stage = cutter->stage, .first_row = cutter->first_row + cutter->next};
    *room =
        (rg_room){.cap = cutter->cornered ? -1 : cutter->free_bytes / parts, .more = rows < left};
    if (cutter->cornered) {
        rg_run_enter(run, RG_PHASE_OUTPUT);
        RG_TRY(rg_stream_drain(&run->stream));
    }
    rg_run_enter(run, RG_PHASE_PLAN);
    RG_TRY(rg_view_rows(run->backend, cutter->a, cutter->next, rows < left ? rows : left, &range->a,
                        &range->first_entry));
    return rg_range_plan(run, range, room);
}

/* Plans the longest range that fits. Planning ahead gives up, leaving range->stage NULL, where it
 * would need the memory of the range in hand. */
static rg_status plan_range(rg_run *run, range_cutter *cutter, bool ahead, rg_range *range) {
    rg_room room;
    for (;;) {
        RG_TRY(try_range(run, cutter, range, &room));
        if (!room.crowded)
            break;
        if ((room.own_crowded || room.serving_crowded) && range->a.rows > 1)
            cutter->step = range->a.rows / 2;
        rg_range_release(run, range);
        cutter->several = true;
        cutter->cornered = room.cornered;
        if (ahead && room.cornered)
            return RG_OK;
    }
    cutter->next += range->a.rows;
    cutter->more = room.more;
    if (room.own_bytes < room.cap / 2 && cutter->step < cutter->a->rows)
        cutter->step += cutter->step / 2 + 1;
    return RG_OK;
}

static rg_status begin_sink(rg_run *run, const rg_range *range, bool alone) {
    if (!run->stream.sink || run->sink_begun || !range->stage->last)
        return RG_OK;
    bool known = alone && !run->chain_split && run->backend->kernel->count && !rg_run_prunes(run);
    run->layout.local_nnz = known ? range->total : -1;
    run->sink_begun = true;
    rg_run_enter(run, RG_PHASE_EXCHANGE);
    RG_TRY(rg_agree(run->team, RG_OK));
    rg_run_enter(run, RG_PHASE_OUTPUT);
    return run->stream.sink->begin(run->stream.sink, &run->layout);
}

/* Each rank delivers batches at its own pace. */
static rg_status deliver_range(rg_run *run, rg_range *range, bool alone) {
    for (rg_cursor cursor = {0}; cursor.row < range->a.rows;) {
        int64_t first_row = range->first_row + cursor.row;
        rg_csr batch = {0};
        rg_status status = rg_next_batch(run, range, alone, &cursor, &batch);
        if (status == RG_OK)
            status = rg_deliver(run, &batch, first_row);
        rg_csr_release(run->backend, &batch);
        RG_TRY(status);
        if (!alone || cursor.row < range->a.rows || run->chain_split)
            RG_TRY(rg_run_advance(run, range->first_row + cursor.row));
    }
    return rg_range_settle(run, range);
}

/* The next product is collective, so a rank that has run out of rows passes on empty batches. */
static rg_status pass_range_on(rg_run *run, rg_range *range, bool alone, rg_csr *used_up) {
    rg_cursor cursor = {0};
    rg_csr batch = {0};
    rg_status status = RG_OK;
    for (int64_t more = true; more; rg_csr_release(run->backend, &batch)) {
        const rg_stage *next_stage = range->stage + 1;
        int64_t first_row = range->first_row + cursor.row;
        RG_CHECK(rg_next_batch(run, range, alone, &cursor, &batch));
        more = cursor.row < range->a.rows;
        rg_run_enter(run, RG_PHASE_EXCHANGE);
        if (run->in_flight)
            RG_CHECK(rg_range_settle(run, run->in_flight));
        RG_CHECK(rg_agree_max(run->team, RG_OK, &more, 1));
        run->chain_split |= more || !alone;
        if (!more)
            rg_range_release(run, range);
        if (!more && used_up)
            rg_csr_release(run->backend, used_up);
        RG_CHECK(rg_stage_run(run, next_stage, &batch, true, first_row));
    }
done:
    rg_csr_release(run->backend, &batch);
    return status;
}

/* Rows travel under the count of the interior. Where no rank has much of one, the values follow
 * the pattern, under the count of the boundary; elsewhere that would hold ranks up for each other's
 * interiors. With several ranges, the next one's rows travel under this one's batches. */
static rg_status run_range(rg_run *run, range_cutter *cutter, rg_range *range, rg_range *next) {
    bool alone = !cutter->several;
    rg_csr *used_up = cutter->intermediate && !cutter->more ? cutter->a : NULL;
    bool values_later = alone && !range->mostly_interior && run->backend->kernel->count &&
                        run->layout.type != RG_BOOL;
    if (!range->cargo)
        RG_TRY(rg_range_fetch(run, range, values_later ? RG_PATTERN : RG_WHOLE_ROWS));
    RG_TRY(rg_range_count(run, range, RG_INTERIOR));
    RG_TRY(rg_range_settle(run, range));
    if (values_later)
        RG_TRY(rg_range_fetch(run, range, RG_VALUES));
    if (cutter->cornered) {
        cutter->cornered = false;
    } else if (cutter->more && run->team->size > 1) {
        RG_TRY(plan_range(run, cutter, true, next));
        RG_TRY(rg_range_fetch(run, next, RG_WHOLE_ROWS));
    }
    RG_TRY(rg_range_count(run, range, RG_BOUNDARY));
    RG_TRY(rg_range_total(run, range));
    RG_TRY(begin_sink(run, range, alone));
    return range->stage->last ? deliver_range(run, range, alone)
                              : pass_range_on(run, range, alone, used_up);
}

rg_status rg_stage_run(rg_run *run, const rg_stage *stage, rg_csr *a, bool intermediate,
                       int64_t first_row) {
    range_cutter cutter = {.stage = stage,
                           .a = a,
                           .intermediate = intermediate,
                           .first_row = first_row,
                           .step = a->rows,
                           .free_bytes = rg_memory_available(run->backend) +
                                         rg_stream_held_bytes(&run->stream),
                           .more = true};
    rg_range ranges[2] = {0};
    rg_status status = RG_OK;
    for (int turn = 0; cutter.more || ranges[turn].stage; turn = 1 - turn) {
        if (!ranges[turn].stage)
            RG_CHECK(plan_range(run, &cutter, false, &ranges[turn]));
        RG_CHECK(run_range(run, &cutter, &ranges[turn], &ranges[1 - turn]));
        rg_range_release(run, &ranges[turn]);
    }
done:
    rg_range_release(run, &ranges[0]);
    rg_range_release(run, &ranges[1]);
    return status;
}
