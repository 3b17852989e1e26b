/* Arrays of numbers that lie end to end: in a file, in memory or in a stream. */
#ifndef RG_IO_ARRAYS_RAW_H
#define RG_IO_ARRAYS_RAW_H

#include "io/arrays/array.h"

/* The kinds have NumPy's letters. */
typedef enum rg_number_kind {
    RG_TRUTH = 'b',
    RG_SIGNED = 'i',
    RG_UNSIGNED = 'u',
    RG_REAL = 'f',
    RG_COMPLEX = 'c'
} rg_number_kind;

#define RG_NATIVE_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

typedef struct rg_raw rg_raw;
struct rg_raw {
    rg_number_kind kind;
    int width; /* of an integer or a real, from 1 to 8, or of each part of a complex number */
    bool big_endian;
    /* Copies bytes [offset, offset + bytes) of the numbers. It is called by several threads if the
     * array has them. */
    rg_status (*fetch)(rg_raw *raw, int64_t offset, int64_t bytes, void *to);
    int file;
    const char *memory;
    int64_t position; /* of the first number in the file or the memory */
};

rg_status rg_fetch_from_file(rg_raw *raw, int64_t offset, int64_t bytes, void *to);
rg_status rg_fetch_from_memory(rg_raw *raw, int64_t offset, int64_t bytes, void *to);

/* A list of `length` numbers. `raw` and `name` must outlive it. The type of integers or reals may
 * then be changed to RG_F64. */
rg_array rg_raw_array(rg_raw *raw, const char *name, int64_t length);

#endif
