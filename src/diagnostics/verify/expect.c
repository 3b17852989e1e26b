/* Both checks visit each operand's entries on the rank that holds them. So no row of an operand
 * moves, and a transpose only exchanges an entry's two indices. */
#include "diagnostics/verify/expect.h"

#include "core/memory.h"

#include <math.h>
#include <stdlib.h>

enum {
    SAMPLE_WORK = 1 << 21,       /* scalar products recomputed by all ranks together */
    CHAIN_SAMPLE_WORK = 1 << 22, /* the same for a chain, shared by its steps; see sample_cost */
    HEAVIEST_SAMPLE = 1 << 26, /* a row with more scalar products in a step is not recomputed... */
    LONGEST_SAMPLE = 1 << 22,  /* ...nor one that may have more entries */
    WORK_CLASSES = 28,         /* powers of two up to HEAVIEST_SAMPLE */
};

typedef struct factor {
    const rg_matrix *matrix;
    bool transposed;
    bool pattern_only;
} factor;

/* One pass over this rank's entries of a factor. */
typedef struct pass pass;
struct pass {
    rg_status (*visit)(pass *p, int64_t row, int64_t column, rg_number entry);
    const rg_arithmetic *arithmetic;
    const rg_table *in;
    const rg_table *groups; /* value.integer of cell (0, k) is where row k starts in `in` */
    rg_table *out;
    const rg_team *team;
    bool first; /* `in` only names rows, whose entries are copied from the factor */
};

static factor factor_of(const rg_verify_task *task, int position) {
    bool last = position == task->operand_count - 1;
    return (factor){.matrix = task->operands[position],
                    .transposed =
                        (position == 0 && task->transpose_first) || (last && task->transpose_last)};
}

static rg_status walk(factor f, pass *p) {
    rg_status status = RG_OK;
    rg_matrix copy = {0};
    if (f.matrix->home->on_device) {
        RG_TRY(rg_matrix_copy(f.matrix, p->team->host, &copy));
        f.matrix = &copy;
    }
    const rg_csr *block = &f.matrix->block;
    rg_type stored = f.pattern_only ? RG_BOOL : f.matrix->type;
    for (int64_t i = 0; i < block->rows; i++) {
        int64_t row = f.matrix->layout.starts[p->team->rank] + i;
        for (int64_t at = block->offsets[i]; at < block->offsets[i + 1]; at++) {
            int64_t column = rg_matrix_column(f.matrix, at);
            rg_number entry = rg_number_load(p->arithmetic, stored, block->values, at);
            RG_CHECK(f.transposed ? p->visit(p, column, row, entry)
                                  : p->visit(p, row, column, entry));
        }
    }
done:
    rg_matrix_release(&copy);
    return status;
}

static rg_status accumulate(pass *p, int64_t row, int64_t index, const rg_tally *term) {
    rg_cell *cell = NULL;
    RG_TRY(rg_table_enter(p->out, row, index, &cell));
    rg_tally_add(p->arithmetic, &cell->tally, term);
    return RG_OK;
}

/* A vector's element k is cell (0, k) on the rank that k hashes to. */
static int owner_of_index(const rg_cell *cell, const void *team) {
    return (int)(rg_scramble((uint64_t)cell->index / 256) %
                 (uint64_t)((const rg_team *)team)->size);
}

static int rank_in_row(const rg_cell *cell, const void *unused) {
    (void)unused;
    return (int)cell->row;
}

/* Collective. Replaces the vector by the elements that this rank wants, and takes over `wanted`.
 * Both then hold element k as cell (rank, k). */
static rg_status bring_here(rg_team *team, rg_status status, const rg_arithmetic *arithmetic,
                            rg_table *vector, rg_table *wanted) {
    status = rg_table_route(team, status, arithmetic, wanted, owner_of_index, team);
    for (int64_t i = 0; i < wanted->count; i++) {
        const rg_cell *element = rg_table_find(vector, 0, wanted->cells[i].index);
        if (element)
            wanted->cells[i].tally = element->tally;
    }
    rg_table_clear(vector);
    *vector = *wanted;
    return rg_table_route(team, status, arithmetic, vector, rank_in_row, NULL);
}

static rg_status want_column(pass *p, int64_t row, int64_t column, rg_number entry) {
    (void)row, (void)entry;
    rg_cell *cell = NULL;
    return rg_table_enter(p->out, p->team->rank, column, &cell);
}

static rg_status times_probe(pass *p, int64_t row, int64_t column, rg_number entry) {
    rg_tally x = {.value.integer = rg_probe_integer(column)};
    if (!p->arithmetic->integer) {
        x.value = (rg_number){.real = rg_probe_real(column)};
        x.magnitude = x.value.real;
    }
    rg_tally term = rg_tally_times(p->arithmetic, &x, entry);
    return accumulate(p, 0, row, &term);
}

static rg_status times_vector(pass *p, int64_t row, int64_t column, rg_number entry) {
    const rg_cell *element = rg_table_find(p->in, p->team->rank, column);
    rg_tally term = {.terms = 1, .work = 1};
    /* A floating-point element has no gain if its row is empty. Then even Inf must add nothing. */
    if (element && (p->arithmetic->integer || element->tally.gain != 0))
        term = rg_tally_times(p->arithmetic, &element->tally, entry);
    return accumulate(p, 0, row, &term);
}

/* Collective. vector = factor . vector, or factor . x if `first`. */
static rg_status apply_factor(rg_team *team, const rg_arithmetic *arithmetic, factor f, bool first,
                              rg_table *vector) {
    rg_table wanted = {0}, result = {0};
    pass p = {.visit = want_column, .arithmetic = arithmetic, .out = &wanted, .team = team};
    if (!first && team->size > 1)
        RG_TRY(bring_here(team, walk(f, &p), arithmetic, vector, &wanted));
    p.visit = first ? times_probe : times_vector;
    p.in = vector;
    p.out = &result;
    rg_status status = walk(f, &p);
    rg_table_clear(vector);
    *vector = result;
    return rg_table_route(team, status, arithmetic, vector, owner_of_index, team);
}

/* Collective. The terms of element k are the entries in row k of the factor. */
static rg_status row_lengths(rg_team *team, factor f, rg_table *vector) {
    rg_arithmetic counting = rg_arithmetic_of(RG_BOOL, RG_PLUS_TIMES);
    return apply_factor(team, &counting, f, true, vector);
}

/* Collective. So far an element's work counts paths through the factors, which grow exponentially.
 * Really a row meets each entry of a factor at most once, and a sum has at most a column's terms.
 */
static rg_status bound_projection(rg_team *team, const rg_verify_task *task, rg_expectation *e) {
    bool rounds = e->projects && !e->arithmetic.integer;
    int64_t entries = 0, later_terms = 0;
    for (int position = 0; position < task->operand_count; position++) {
        factor f = factor_of(task, position);
        entries += f.matrix->block.nnz;
        if (!rounds || position < 2)
            continue;
        rg_table columns = {0};
        f.transposed = !f.transposed;
        rg_status status = row_lengths(team, f, &columns);
        int64_t longest = 0;
        for (int64_t i = 0; i < columns.count; i++)
            longest = (int64_t)fmax((double)longest, columns.cells[i].tally.terms);
        rg_table_clear(&columns);
        RG_TRY(status);
        RG_TRY(rg_agree_max(team, RG_OK, &longest, 1));
        later_terms += longest;
    }
    RG_TRY(rg_team_sum(team, &entries, 1));
    for (int64_t i = 0; i < e->projection.count; i++) {
        rg_tally *element = &e->projection.cells[i].tally;
        element->work = fmin(element->work, (double)entries);
        if (rounds)
            rg_tally_finish_projection(&e->arithmetic, element, task->operand_count - 1,
                                       (double)later_terms);
    }
    return RG_OK;
}

/* Collective. Computes A.(B.x), even where C.x is of no use, since it gives each row's work. */
static rg_status project(rg_team *team, const rg_verify_task *task, const rg_result_header *header,
                         rg_expectation *e) {
    bool pairs = e->arithmetic.multiply == RG_OP_PAIR && !e->chain;
    e->projects = e->arithmetic.add == RG_OP_PLUS && !task->mask && !rg_prunes(&task->pruning) &&
                  (pairs || e->arithmetic.multiply == RG_OP_TIMES);
    rg_arithmetic linear = rg_arithmetic_of(e->projects ? task->type : RG_BOOL, RG_PLUS_TIMES);
    for (int position = task->operand_count - 1; position >= 0; position--) {
        factor f = factor_of(task, position);
        f.pattern_only = pairs;
        RG_TRY(apply_factor(team, &linear, f, position == task->operand_count - 1, &e->projection));
    }
    RG_TRY(bound_projection(team, task, e));
    if (team->size == 1)
        return RG_OK;
    rg_status status = RG_OK;
    rg_table wanted = {0};
    rg_cell *cell = NULL;
    for (int64_t row = header->layout->starts[team->rank];
         row < header->layout->starts[team->rank + 1] && status == RG_OK; row++)
        status = rg_table_enter(&wanted, team->rank, row, &cell);
    return bring_here(team, status, &linear, &e->projection, &wanted);
}

/* The choice of the rows to recompute in one step. */
typedef struct sampling {
    int64_t first, end; /* this rank's rows */
    double budget, cols;
    const rg_table *work; /* cell (rank, i) has the scalar products of row i */
    bool thinning; /* rows that `work` lacks have left the sample; otherwise they are empty */
} sampling;

/* Rows of class c have under 2^c scalar products. -1 for a row that is not to be recomputed. */
static int work_class(const rg_expectation *e, const sampling *s, int64_t row) {
    const rg_cell *cell = rg_table_find(s->work, e->rank, row);
    if (!cell)
        return s->thinning ? -1 : 0;
    /* A chain starts by copying rows of its first operand. */
    double work = e->chain && !s->thinning ? cell->tally.terms : cell->tally.work;
    if (work > HEAVIEST_SAMPLE || fmin(work, s->cols) > LONGEST_SAMPLE)
        return -1;
    return work == 0 ? 0 : 1 + ilogb(work);
}

/* A chain's rows fill up, and a scalar product that makes no new entry is cheap. */
static double sample_cost(const rg_expectation *e, const sampling *s, double work) {
    return 8 + (e->chain ? work / 8 + fmin(work, s->cols) : work);
}

/* Sets e->sampled. Kernels are picked by a row's work, so each class of work gets a share of the
 * budget and at least one row. What a class leaves unspent goes to the heavier ones. */
static rg_status choose_rows(sampling s, rg_expectation *e) {
    int64_t unseen[WORK_CLASSES] = {0}, quota[WORK_CLASSES] = {0};
    int classes = 0;
    for (int64_t row = s.first; row < s.end; row++) {
        int c = work_class(e, &s, row);
        classes += c >= 0 && unseen[c]++ == 0;
    }
    for (int c = 0; c < WORK_CLASSES; c++) {
        if (unseen[c] == 0)
            continue;
        double cost = sample_cost(e, &s, ldexp(1, c));
        quota[c] = (int64_t)fmax(1, fmin((double)unseen[c], s.budget / classes-- / cost));
        s.budget -= (double)quota[c] * cost;
    }
    rg_table_clear(&e->sampled);
    for (int64_t row = s.first; row < s.end; row++) {
        int c = work_class(e, &s, row);
        if (c < 0 || (int64_t)(rg_scramble((uint64_t)row) % (uint64_t)unseen[c]--) >= quota[c])
            continue;
        quota[c]--;
        rg_cell *cell = NULL;
        RG_TRY(rg_table_enter(&e->sampled, row, row, &cell));
    }
    return RG_OK;
}

/* Collective. Cell (rank, i) of `work` gets the scalar products of sampled row i with the factor.
 */
static rg_status count_work(rg_team *team, const rg_expectation *e, factor f, rg_table *lengths,
                            rg_table *work) {
    RG_TRY(row_lengths(team, f, lengths));
    rg_status status = RG_OK;
    rg_table wanted = {0};
    rg_cell *cell = NULL;
    for (int64_t i = 0; i < e->entries.count && status == RG_OK; i++)
        status = rg_table_enter(&wanted, e->rank, e->entries.cells[i].index, &cell);
    RG_TRY(bring_here(team, status, &e->arithmetic, lengths, &wanted));
    for (int64_t i = 0; i < e->sampled.count; i++)
        RG_TRY(rg_table_enter(work, e->rank, e->sampled.cells[i].row, &cell));
    for (int64_t i = 0; i < e->entries.count; i++) {
        const rg_cell *entry = &e->entries.cells[i];
        RG_TRY(rg_table_enter(work, e->rank, entry->row, &cell));
        cell->tally.work += rg_table_find(lengths, e->rank, entry->index)->tally.terms;
    }
    return RG_OK;
}

/* Collective. What a step of a chain costs is known only once the step before it is done, so the
 * sample starts large and loses the rows that the next step cannot afford. */
static rg_status thin_sample(rg_team *team, sampling s, factor next, rg_expectation *e) {
    rg_table lengths = {0}, work = {0};
    s.work = &work;
    s.thinning = true;
    rg_status status = count_work(team, e, next, &lengths, &work);
    if (status == RG_OK)
        status = choose_rows(s, e);
    int64_t kept = 0;
    for (int64_t i = 0; i < e->entries.count; i++)
        if (rg_table_find(&e->sampled, e->entries.cells[i].row, e->entries.cells[i].row))
            e->entries.cells[kept++] = e->entries.cells[i];
    e->entries.count = kept;
    rg_table_clear(&lengths);
    rg_table_clear(&work);
    return rg_agree(team, status);
}

static int owner_of_row(const rg_cell *cell, const void *layout) {
    return rg_layout_owner(layout, cell->row);
}

static rg_status extend_rows(pass *p, int64_t row, int64_t column, rg_number entry) {
    const rg_cell *group = rg_table_find(p->groups, 0, row);
    if (!group)
        return RG_OK;
    const rg_cell *end = p->in->cells + p->in->count;
    for (const rg_cell *left = p->in->cells + group->tally.value.integer;
         left < end && left->row == row; left++) {
        rg_tally term = p->first ? rg_tally_of(p->arithmetic, entry)
                                 : rg_tally_times(p->arithmetic, &left->tally, entry);
        RG_TRY(accumulate(p, left->index, column, &term));
    }
    return RG_OK;
}

static rg_status find_groups(const rg_table *sorted, rg_table *groups) {
    for (int64_t i = sorted->count - 1; i >= 0; i--) {
        rg_cell *cell = NULL;
        RG_TRY(rg_table_enter(groups, 0, sorted->cells[i].row, &cell));
        cell->tally.value.integer = (uint64_t)i;
    }
    return RG_OK;
}

/* Collective. product = rows . factor, each row on the rank that will check it. */
static rg_status times_factor(rg_team *team, const rg_layout *owners, const rg_expectation *e,
                              const rg_table *rows, factor f, rg_table *product) {
    rg_table columns = {0}, groups = {0};
    pass p = {extend_rows,
              &e->arithmetic,
              &columns,
              &groups,
              product,
              team,
              .first = rows == &e->sampled};
    rg_status status = rg_table_share_transposed(team, rows, &columns);
    if (status == RG_OK)
        status = find_groups(&columns, &groups);
    if (status == RG_OK)
        status = walk(f, &p);
    rg_table_clear(&columns);
    rg_table_clear(&groups);
    return rg_table_route(team, status, &e->arithmetic, product, owner_of_row, owners);
}

static rg_status apply_mask(rg_team *team, const rg_layout *owners, const rg_verify_task *task,
                            rg_expectation *e) {
    rg_table mask = {0};
    factor pattern = {.matrix = task->mask, .pattern_only = true};
    rg_status status = times_factor(team, owners, e, &e->sampled, pattern, &mask);
    int64_t kept = 0;
    for (int64_t i = 0; i < e->entries.count; i++) {
        const rg_cell *cell = &e->entries.cells[i];
        if ((rg_table_find(&mask, cell->row, cell->index) != NULL) != task->complement)
            e->entries.cells[kept++] = *cell;
    }
    e->entries.count = kept;
    rg_table_clear(&mask);
    return status;
}

static rg_status recompute(rg_team *team, const rg_verify_task *task,
                           const rg_result_header *header, rg_expectation *e) {
    double budget = e->chain ? (double)CHAIN_SAMPLE_WORK / (task->operand_count - 1) : SAMPLE_WORK;
    sampling s = {.first = header->layout->starts[team->rank],
                  .end = header->layout->starts[team->rank + 1],
                  .budget = budget / team->size,
                  .cols = (double)e->cols,
                  .work = &e->projection};
    for (int position = 0; position < task->operand_count; position++) {
        factor f = factor_of(task, position);
        if (e->chain)
            s.cols = (double)(f.transposed ? f.matrix->rows : f.matrix->cols);
        if (position == 0)
            RG_TRY(rg_agree(team, choose_rows(s, e)));
        else if (e->chain)
            RG_TRY(thin_sample(team, s, f, e));
        for (int64_t i = 0; position > 1 && i < e->entries.count; i++)
            rg_tally_carry(&e->arithmetic, &e->entries.cells[i].tally);
        rg_table product = {0};
        rg_status status = times_factor(team, header->layout, e,
                                        position == 0 ? &e->sampled : &e->entries, f, &product);
        rg_table_clear(&e->entries);
        e->entries = product;
        RG_TRY(status);
    }
    if (task->mask)
        RG_TRY(apply_mask(team, header->layout, task, e));
    rg_table_sort(&e->entries);
    return RG_OK;
}

rg_status rg_expect(rg_team *team, const rg_verify_task *task, const rg_result_header *header,
                    rg_expectation *e) {
    *e = (rg_expectation){
        .arithmetic = rg_arithmetic_of(task->type, task->semiring),
        .pruning = task->pruning,
        .cols = header->cols,
        .rank = team->rank,
        .chain = task->operand_count > 2,
    };
    RG_TRY(project(team, task, header, e));
    return recompute(team, task, header, e);
}

void rg_expectation_clear(rg_expectation *e) {
    rg_table_clear(&e->projection);
    rg_table_clear(&e->sampled);
    rg_table_clear(&e->entries);
}
