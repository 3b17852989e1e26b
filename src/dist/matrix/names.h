/* Lists of names, and how they and numbers travel between the ranks' hosts. */
#ifndef RG_DIST_MATRIX_NAMES_H
#define RG_DIST_MATRIX_NAMES_H

#include "dist/comm/team.h"

#include <stddef.h>

/* Starts zeroed. Each name in `text` ends with a zero byte. */
typedef struct rg_names {
    int64_t count, bytes;
    int64_t *starts;
    char *text;
    int64_t count_capacity, byte_capacity;
} rg_names;

static inline const char *rg_name_at(const rg_names *names, int64_t index) {
    return names->text + names->starts[index];
}

/* Appends `name` up to its zero byte, or its first `most` bytes. */
rg_status rg_names_add(rg_names *names, const char *name, size_t most);
/* Leaves the list zeroed. */
void rg_names_release(rg_names *names);

/* A hash that is the same on every host. */
uint64_t rg_name_hash(const char *name);

/* One all-to-all of host items. Rank r gets items [sent[r], sent[r + 1]), counted in `order`, and
 * what it sent arrives at [received[r], received[r + 1]). */
typedef struct rg_deal {
    int64_t *sent, *received;
    int64_t *order;
} rg_deal;

/* These three are collective, agree on `status` first, and end in an agreement. Release what they
 * make even on failure. */

/* Plans to send item i of `count` to the rank ranks[i]. */
rg_status rg_deal_plan(rg_team *team, rg_status status, const int32_t *ranks, int64_t count,
                       rg_deal *deal);
/* These allocate `arrived`. With `back` they take an answer for each item that came, and bring it
 * to the place that the item was sent from. */
rg_status rg_deal_numbers(rg_team *team, rg_status status, const rg_deal *deal, bool back,
                          const int64_t *numbers, int64_t **arrived);
rg_status rg_deal_names(rg_team *team, rg_status status, const rg_deal *deal, bool back,
                        const rg_names *names, rg_names *arrived);

void rg_deal_release(rg_deal *deal);

#endif
