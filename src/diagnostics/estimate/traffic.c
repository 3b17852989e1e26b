/* A fetch is followed from the side of B: a row goes to the ranks that have an entry in that column
 * of the left operand. So a sample of B's rows gives sums for all ranks at once. */
#include "diagnostics/estimate/traffic.h"

#include "core/memory.h"
#include "dist/matrix/relay.h"
#include "dist/multiply/outer.h"

#include <math.h>
#include <stdlib.h>

static const char WHAT[] = "the estimate";

enum { REQUEST_BYTES = 4, LENGTH_BYTES = 8, PARTIAL_NAME_BYTES = 16 };

/* The entries that a pass over sampled rows may read. A halo is a small part of the rows, so a pass
 * that met too few fetched rows for each rank is made again with more. */
enum { ROUGH_EFFORT = 1 << 19, EFFORT = 1 << 23, MOST_EFFORT = 1 << 26, SAMPLES_A_RANK = 500 };
enum { MOST_PRODUCTS_A_ROW = 1 << 18, DRAWS_A_RANK = 4, FEWEST_DRAWS = 256, ENOUGH_EVIDENCE = 16 };

/* What a host's ranks ask of other hosts, as dist/matrix/relay.c weighs it. */
typedef struct host_needs {
    double asked, distinct;             /* rows of all owners */
    double owner_asked, owner_distinct; /* and of the latest */
    int owner;
    int64_t evidence; /* for those; a few sampled rows say nothing */
    bool hubs, relays;
    int64_t last_row; /* plus 1 */
} host_needs;

typedef struct pass {
    const rg_scene *scene;
    rg_layout left, right; /* of the rows that the pattern's columns name, and of its own rows */
    rg_stretches stretches;
    rg_list row;
    rg_union unions[2];
    int *owners, owner_count; /* the ranks that a row's columns name */
    int64_t *hits;            /* for each rank, how many of them */
    host_needs *hosts;
    double samples_fetched;
} pass;

rg_status rg_scene_layout(const rg_scene *scene, int64_t rows, rg_layout *layout) {
    const rg_layout *first = &scene->layout;
    return rows == first->starts[first->ranks] ? rg_layout_copy(first, layout)
                                               : rg_layout_even(rows, first->ranks, layout);
}

static rg_status open_pass(const rg_scene *scene, pass *p) {
    int ranks = scene->run->ranks;
    *p = (pass){.scene = scene};
    RG_TRY(rg_host_alloc(ranks, sizeof *p->owners, &p->owners, WHAT));
    RG_TRY(rg_host_alloc_zeroed(ranks, sizeof *p->hits, &p->hits, WHAT));
    return rg_host_alloc_zeroed(ranks, sizeof *p->hosts, &p->hosts, WHAT);
}

static void close_pass(pass *p) {
    rg_layout_release(&p->left);
    rg_layout_release(&p->right);
    rg_union_release(&p->unions[0]);
    rg_union_release(&p->unions[1]);
    free(p->stretches.starts);
    free(p->row.items);
    free(p->owners);
    free(p->hits);
    free(p->hosts);
}

static double effort_of(const pass *p) {
    return p->scene->run->rough ? ROUGH_EFFORT : EFFORT;
}

static rg_status take_stretches(pass *p, const rg_pattern *pattern, double wanted) {
    free(p->stretches.starts);
    return rg_pattern_stretches(pattern, wanted, &p->stretches);
}

static rg_status poll_now_and_then(const pass *p, int64_t index) {
    return index % 4096 ? RG_OK : rg_team_poll(p->scene->f->host->team);
}

static int host_of(const rg_scene *scene, int rank) {
    return rank / scene->run->ranks_per_host;
}

static void move(const rg_scene *scene, int from, int to, double bytes, rg_flow *sender,
                 rg_flow *receiver) {
    rg_path path = host_of(scene, from) == host_of(scene, to) ? RG_INSIDE_HOST : RG_BETWEEN_HOSTS;
    sender->sent[path] += from == to ? 0 : bytes;
    receiver->received[path] += from == to ? 0 : bytes;
}

/* A request one way, and a length and `bytes` of entries back. */
static void ask(const rg_scene *scene, int asker, int server, double rows, double bytes,
                rg_flow *asking, rg_flow *serving) {
    move(scene, asker, server, rows * REQUEST_BYTES, asking, serving);
    move(scene, server, asker, rows * LENGTH_BYTES + bytes, serving, asking);
}

static void hop(const rg_scene *scene, int asker, int server, rg_row_sum rows) {
    ask(scene, asker, server, rows.rows,
        rows.entries * (double)rg_entry_bytes(scene->f->options.type), &scene->parts[asker].flow,
        &scene->parts[server].flow);
}

static void add_rows(rg_row_sum *sum, rg_row_sum rows) {
    *sum = (rg_row_sum){sum->rows + rows.rows, sum->entries + rows.entries};
}

static void count_rows(const rg_scene *scene, int asker, int owner, rg_row_sum rows) {
    add_rows(asker == owner ? &scene->parts[asker].own : &scene->parts[asker].fetched, rows);
    if (asker != owner)
        add_rows(&scene->parts[owner].served, rows);
}

/* Counts a pair once, as long as the rank that `last` remembers only ascends. */
static void count_pair(const rg_scene *scene, int asker, int owner, int *last, int now) {
    if (asker == owner || *last == now + 1)
        return;
    *last = now + 1;
    scene->parts[asker].sources++;
    scene->parts[owner].askers++;
}

static void forget_owners(pass *p) {
    while (p->owner_count > 0)
        p->hits[p->owners[--p->owner_count]] = 0;
}

/* Adds the owners of a row's columns, in the left layout. */
static rg_status find_owners(pass *p, const rg_pattern *pattern, int64_t row) {
    const int64_t *starts = p->left.starts;
    int ranks = p->left.ranks, owner = 0;
    RG_TRY(rg_pattern_row(pattern, row, rg_most(DRAWS_A_RANK * (int64_t)ranks, FEWEST_DRAWS),
                          &p->row));
    for (int64_t e = 0; e < p->row.count; e++) {
        int64_t column = p->row.items[e];
        if (column < starts[owner] || column >= starts[owner + 1])
            owner = rg_layout_owner(&p->left, column);
        if (p->hits[owner]++ == 0)
            p->owners[p->owner_count++] = owner;
    }
    return RG_OK;
}

/* Goes back through the chain, from a row of a step's B to the rows that come to name it. */
static rg_status find_askers(pass *p, int first, int step, int64_t row) {
    const rg_forecast_operand *operands = p->scene->f->operands;
    rg_list rows = {&row, .count = 1};
    for (int i = step; i > first; i--) {
        RG_TRY(rg_pattern_unite(&operands[i].columns, rows, 1, MOST_PRODUCTS_A_ROW,
                                &p->unions[i % 2]));
        rows = p->unions[i % 2].columns.members;
    }
    forget_owners(p);
    for (int64_t i = 0; i < rows.count && p->owner_count < p->left.ranks; i++)
        RG_TRY(find_owners(p, &operands[first].columns, rows.items[i]));
    return RG_OK;
}

/* As dist/comm/nodes.c deals them out. */
static int relay_for(const rg_scene *scene, int host, int owner) {
    int first = host * scene->run->ranks_per_host;
    int size = (int)rg_least(scene->run->ranks_per_host, scene->run->ranks - first);
    return first + (owner < first ? owner : owner - size) % size;
}

static void turn_to_owner(host_needs *host, int owner) {
    host->hubs |=
        host->evidence >= ENOUGH_EVIDENCE && host->owner_asked >= 2 * host->owner_distinct;
    host->owner_asked = host->owner_distinct = 0;
    host->owner = owner;
    host->evidence = 0;
}

static void cross_hosts(pass *p, int asker, int owner, int64_t row, rg_row_sum rows) {
    int number = host_of(p->scene, asker);
    host_needs *host = &p->hosts[number];
    bool enters = host->last_row != row + 1;
    if (host->owner != owner)
        turn_to_owner(host, owner);
    host->last_row = row + 1;
    host->evidence += rows.rows == 1 ? ENOUGH_EVIDENCE : enters;
    host->asked += rows.rows;
    host->owner_asked += rows.rows;
    host->distinct += enters ? rows.rows : 0;
    host->owner_distinct += enters ? rows.rows : 0;
    int server = host->relays ? relay_for(p->scene, number, owner) : owner;
    hop(p->scene, asker, server, rows);
    if (host->relays && enters)
        hop(p->scene, server, owner, rows);
}

static void send_row(pass *p, bool weighed, int64_t row, rg_row_sum rows) {
    const rg_scene *scene = p->scene;
    int owner = rg_layout_owner(&p->right, row);
    for (int i = 0; i < p->owner_count; i++) {
        int asker = p->owners[i];
        rg_part_taken *part = &scene->parts[asker];
        count_rows(scene, asker, owner, rows);
        if (asker == owner)
            continue;
        p->samples_fetched++;
        count_pair(scene, asker, owner, &part->last_source, owner);
        if (weighed)
            ask(scene, asker, owner, rows.rows, 0, &part->preparing,
                &scene->parts[owner].preparing);
        if (host_of(scene, asker) == host_of(scene, owner))
            hop(scene, asker, owner, rows);
        else
            cross_hosts(p, asker, owner, row, rows);
    }
}

static rg_status pass_over_b(pass *p, int first, int step, double wanted) {
    const rg_scene *scene = p->scene;
    const rg_forecast *f = scene->f;
    rg_partition partition = f->options.partition;
    bool weighed = step == 0 && (partition == RG_PARTITION_AUTO || partition == RG_PARTITION_FLOPS);
    memset(scene->parts, 0, (size_t)scene->run->ranks * sizeof *scene->parts);
    RG_TRY(take_stretches(p, &f->operands[step].columns, wanted));
    for (int64_t i = 0; i < p->stretches.count; i++) {
        rg_stretch stretch = rg_stretch_at(&p->stretches, i);
        double length = (double)rg_pattern_length(&f->operands[step + 1].rows, stretch.row);
        RG_TRY(find_askers(p, first, step, stretch.row));
        send_row(p, weighed, stretch.row, (rg_row_sum){stretch.rows, stretch.rows * length});
        RG_TRY(poll_now_and_then(p, i));
    }
    return RG_OK;
}

/* Returns whether any host relays. */
static bool choose_relays(pass *p) {
    bool any = false;
    for (host_needs *host = p->hosts; host < p->hosts + p->left.ranks; host++) {
        turn_to_owner(host, 0);
        *host = (host_needs){.relays = rg_relaying_pays(llround(host->asked),
                                                        llround(host->asked - host->distinct),
                                                        host->hubs)};
        any |= host->relays;
    }
    return any;
}

static rg_status follow_fetch(pass *p, int first, int step) {
    const rg_scene *scene = p->scene;
    const rg_forecast_operand *operands = scene->f->operands;
    RG_TRY(rg_scene_layout(scene, operands[first].rows.rows, &p->left));
    RG_TRY(rg_scene_layout(scene, operands[step + 1].rows.rows, &p->right));
    double cost = 1;
    for (int i = first; i <= step; i++)
        cost *= operands[i].columns.mean_length + 1;
    bool exact = step == first && !operands[step].columns.generator.kind;
    double wanted = exact ? INFINITY : effort_of(p) / cost;
    RG_TRY(pass_over_b(p, first, step, wanted));
    double growth = fmin(SAMPLES_A_RANK * (double)p->left.ranks / (p->samples_fetched + 1),
                         (double)MOST_EFFORT / EFFORT);
    bool refines = p->stretches.starts && !scene->run->rough && growth >= 2;
    bool relays = choose_relays(p);
    return relays || refines ? pass_over_b(p, first, step, refines ? wanted * growth : wanted)
                             : RG_OK;
}

rg_status rg_follow_fetch(const rg_scene *scene, int first, int step) {
    if (scene->run->ranks == 1) {
        scene->parts[0] = (rg_part_taken){0};
        return RG_OK;
    }
    pass p;
    rg_status status = open_pass(scene, &p);
    if (status == RG_OK)
        status = follow_fetch(&p, first, step);
    close_pass(&p);
    return status;
}

/* `columns` are those of a row of A^T that lie in one rank's rows of B. */
static rg_status send_partial_row(pass *p, int last, rg_stretch stretch, rg_list columns,
                                  double scale) {
    const rg_scene *scene = p->scene;
    int maker = rg_layout_owner(&p->left, columns.items[0]);
    int owner = rg_layout_owner(&scene->layout, stretch.row);
    rg_part_taken *part = &scene->parts[maker];
    for (int i = 1; i <= last; i++) {
        rg_union *united = &p->unions[i % 2];
        RG_TRY(rg_pattern_unite(&scene->f->operands[i].rows, columns, scale,
                                MOST_PRODUCTS_A_ROW / 16, united));
        part->products += stretch.rows * united->products;
        columns = united->columns.members;
        scale = rg_union_scale(united);
    }
    rg_row_sum rows = {stretch.rows, stretch.rows * p->unions[last % 2].entries};
    part->partial_entries += rows.entries;
    count_rows(scene, owner, maker, rows);
    count_pair(scene, owner, maker, &part->last_asker, owner);
    hop(scene, owner, maker, rows);
    const rg_forecast_operand *a = scene->f->operands;
    if (!rg_outer_is_tall(a->rows.rows, a->entries[a->stretches.count], scene->run->ranks))
        move(scene, maker, owner, rows.rows * PARTIAL_NAME_BYTES, &part->preparing,
             &scene->parts[owner].preparing);
    return RG_OK;
}

static rg_status follow_partial_rows(pass *p, int last) {
    const rg_forecast_operand *operands = p->scene->f->operands;
    const rg_pattern *a = &operands[0].rows;
    double cost = 1;
    for (int i = 0; i <= last; i++)
        cost *= operands[i].rows.mean_length + 1;
    RG_TRY(rg_layout_even(a->cols, p->scene->run->ranks, &p->left));
    RG_TRY(take_stretches(p, a, 4 * effort_of(p) / cost));
    for (int64_t i = 0; i < p->stretches.count; i++) {
        rg_stretch stretch = rg_stretch_at(&p->stretches, i);
        RG_TRY(rg_pattern_row(a, stretch.row, MOST_PRODUCTS_A_ROW, &p->row));
        double scale = (double)rg_pattern_length(a, stretch.row) / (double)rg_most(p->row.count, 1);
        bool ascends = !a->generator.kind || p->row.count == a->cols;
        int64_t *columns = p->row.items;
        int64_t left = ascends ? p->row.count : rg_sort_distinct(columns, p->row.count);
        while (left > 0) {
            int64_t end = p->left.starts[rg_layout_owner(&p->left, columns[0]) + 1];
            rg_list piece = {columns, .count = rg_count_below(columns, left, end)};
            RG_TRY(send_partial_row(p, last, stretch, piece, scale));
            columns += piece.count;
            left -= piece.count;
        }
        RG_TRY(poll_now_and_then(p, i));
    }
    return RG_OK;
}

rg_status rg_follow_partial_rows(const rg_scene *scene, int last) {
    pass p;
    memset(scene->parts, 0, (size_t)scene->run->ranks * sizeof *scene->parts);
    rg_status status = open_pass(scene, &p);
    if (status == RG_OK)
        status = follow_partial_rows(&p, last);
    close_pass(&p);
    return status;
}

/* Each rank sends its piece of a row of the transpose, with a name and an offset. */
static rg_status follow_transpose(pass *p, const rg_pattern *pattern, double entry_bytes,
                                  rg_flow *flows) {
    RG_TRY(rg_layout_even(pattern->cols, p->right.ranks, &p->left));
    RG_TRY(take_stretches(p, pattern,
                          pattern->generator.kind ? effort_of(p) / (pattern->mean_length + 1)
                                                  : INFINITY));
    for (int64_t i = 0; i < p->stretches.count; i++) {
        rg_stretch stretch = rg_stretch_at(&p->stretches, i);
        int to = rg_layout_owner(&p->right, stretch.row);
        forget_owners(p);
        RG_TRY(find_owners(p, pattern, stretch.row));
        double scale =
            (double)rg_pattern_length(pattern, stretch.row) / (double)rg_most(p->row.count, 1);
        for (int k = 0; k < p->owner_count; k++) {
            int from = p->owners[k];
            double bytes =
                REQUEST_BYTES + LENGTH_BYTES + scale * (double)p->hits[from] * entry_bytes;
            move(p->scene, from, to, stretch.rows * bytes, &flows[from], &flows[to]);
        }
    }
    return RG_OK;
}

static void follow_repartition(const pass *p, const rg_forecast_operand *operand,
                               double entry_bytes, rg_flow *flows) {
    const rg_layout *even = &p->right, *layout = &p->scene->layout;
    for (int64_t first = 0, end = 0; first < operand->rows.rows; first = end) {
        int from = rg_layout_owner(even, first), to = rg_layout_owner(layout, first);
        end = rg_least(even->starts[from + 1], layout->starts[to + 1]);
        double entries =
            (double)rg_total_between(&operand->stretches, operand->entries, first, end);
        move(p->scene, from, to, (double)(end - first) * LENGTH_BYTES + entries * entry_bytes,
             &flows[from], &flows[to]);
    }
}

rg_status rg_follow_placing(const rg_scene *scene, const rg_forecast_operand *operand,
                            rg_flow *flows) {
    const rg_forecast *f = scene->f;
    double entry_bytes = (double)rg_entry_bytes(operand == f->mask ? RG_BOOL : f->options.type);
    bool stays =
        operand->twin || scene->run->ranks == 1 || (scene->run->outer && operand == f->operands);
    if (stays)
        return RG_OK;
    pass p;
    rg_status status = RG_OK;
    RG_CHECK(open_pass(scene, &p));
    RG_CHECK(rg_layout_even(operand->rows.rows, scene->run->ranks, &p.right));
    if (operand->transposed)
        RG_CHECK(follow_transpose(&p, &operand->rows, entry_bytes, flows));
    if (operand->rows.rows == f->operands[0].rows.rows)
        follow_repartition(&p, operand, entry_bytes, flows);
done:
    close_pass(&p);
    return status;
}
