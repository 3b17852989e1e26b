/* Talking to some ranks alone, with no message for each pair of ranks and no hang if one fails. */
#ifndef RG_DIST_COMM_PEERS_H
#define RG_DIST_COMM_PEERS_H

#include "dist/comm/team.h"

enum { RG_NO_NOTE = -1 };

/* Sends each peer `width` numbers, none negative, and gets as many from it. Each peer must name
 * this rank in turn; it may be this rank. The ranks need not have agreed, but must do so before
 * their next collective.
 *
 * The note of a peer that has gone on to an agreement instead starts with RG_NO_NOTE. Then this
 * fails and sets team->abandoned. After any failure, talk to nobody before the next agreement. */
rg_status rg_swap_notes(rg_team *team, const int64_t *peers, int count, int width,
                        const int64_t *sent, int64_t *received);

/* Collective. As rg_agree_max, and tells each rank r the number sent[r]. Only those that are not 0
 * travel, so `received` must start as zeros. Both may be NULL if `sent` would be all zeros and
 * `received` is not wanted. */
rg_status rg_agree_announcing(rg_team *team, rg_status status, int64_t *values, int count,
                              const int64_t *sent, int64_t *received);

#endif
