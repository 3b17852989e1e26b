/* Large blocks of memory, kept after release so that the next multiply takes no page faults. */
#ifndef RG_CPU_POOL_H
#define RG_CPU_POOL_H

#include <stddef.h>
#include <stdint.h>

enum { RG_POOL_BLOCKS = 64 };

typedef struct rg_pool {
    struct {
        void *memory;
        size_t bytes;
    } idle[RG_POOL_BLOCKS]; /* oldest first */
    int idle_count;
    int64_t idle_bytes;
} rg_pool;

/* Leaves at most `idle_limit` bytes idle. NULL if the system has no memory. */
void *rg_pool_take(rg_pool *pool, size_t bytes, int64_t idle_limit);

void rg_pool_give(rg_pool *pool, void *memory, size_t bytes);

/* Returns the oldest idle blocks to the system. */
void rg_pool_trim(rg_pool *pool, int64_t idle_limit);

#endif
