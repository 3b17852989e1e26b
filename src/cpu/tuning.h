/* Small things that the CPU kernels share. */
#ifndef RG_CPU_TUNING_H
#define RG_CPU_TUNING_H

#include "core/arrays.h"

#include <endian.h>
#include <string.h>

#define RG_INLINE static inline __attribute__((always_inline))

/* Baseline x86-64 lacks popcount and wide vectors, so the loader picks one of two builds. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define RG_CLONED __attribute__((target_clones("avx2", "default")))
#else
#define RG_CLONED
#endif

/* Calls function(type, ...) with a constant type, so that each gets a loop of its own. */
#define RG_WITH_TYPE(type, function, ...)                                                          \
    ((type) == RG_F64    ? function(RG_F64, __VA_ARGS__)                                           \
     : (type) == RG_F32  ? function(RG_F32, __VA_ARGS__)                                           \
     : (type) == RG_C64  ? function(RG_C64, __VA_ARGS__)                                           \
     : (type) == RG_C128 ? function(RG_C128, __VA_ARGS__)                                          \
     : (type) == RG_I64  ? function(RG_I64, __VA_ARGS__)                                           \
     : (type) == RG_U64  ? function(RG_U64, __VA_ARGS__)                                           \
                         : function(RG_BOOL, __VA_ARGS__))

/* Keeps the compiler from undoing an offset that was added to a pointer outside a loop. */
#define RG_KEEP_AS_COMPUTED(pointer) __asm__("" : "+r"(pointer))

#define RG_GOLDEN_RATIO 2654435769U /* its fraction, times 2^32 */

/* Fewer steps than this are done before a team of threads has woken. */
enum { RG_PARALLEL_STEPS = 1 << 14 };

/* Covers what rounding adds to a few allocations. */
enum { RG_ROUNDING_BYTES = 2048 };

/* Spreads samples over [0, count) by the golden ratio: even steps could fall in time with a grid.
 */
RG_INLINE int64_t rg_sample(int index, int64_t count) {
    return (int64_t)((double)((uint32_t)index * RG_GOLDEN_RATIO) * 0x1p-32 * (double)count);
}

/* Packs 64 bytes, each 0 or 1, eight at a time. */
RG_INLINE uint64_t rg_bits_of_flags(const uint8_t *flags) {
    const uint64_t to_top_byte = UINT64_C(0x0102040810204080);
    uint64_t eights[8], bits = 0;
    memcpy(eights, flags, sizeof eights);
    for (int i = 0; i < 8; i++)
        bits |= le64toh(eights[i]) * to_top_byte >> 56 << 8 * i;
    return bits;
}

RG_INLINE int rg_threads_for(int threads, int64_t steps) {
    return steps < RG_PARALLEL_STEPS ? 1 : threads;
}

/* The rows that a thread takes at a time: few enough to even out rows of unequal work. */
RG_INLINE int64_t rg_chunk_rows(int threads, int64_t rows) {
    return rg_least(1 + rows / threads / 64, 1024);
}

#endif
