/* What test programs may do to librowgemm-test.so, which is the library's objects with every name
 * exported and its allocations wrapped. They may also lower core/limits.h. */
#ifndef RG_TESTS_HOOKS_H
#define RG_TESTS_HOOKS_H

#include <stdbool.h>
#include <stdint.h>

/* Counts allocations down; the one that reaches 0 fails as if the machine had no memory for it. */
extern int64_t hook_failing_allocation;

/* Sets that and the limits from text like "message_bytes=64,fail_allocation=7,fail_rank=1", and
 * restores the limits that it does not name. False if it cannot be read. "hosts=1211" has a digit
 * for each rank, and contexts made from then on take ranks with the same digit to share a host. */
bool hook_set_limits(const char *text, int rank);

#endif
