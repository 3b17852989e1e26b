/* A file's bytes from start to end, through any layers of compression and archives. */
#ifndef RG_IO_PACKED_LAYER_H
#define RG_IO_PACKED_LAYER_H

#include "core/status.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    RG_HEAD_BYTES = 512,
    RG_LAYER_BUFFER_BYTES = 1 << 18,
    /* A layer may give RG_FREE_MIB, and beyond that so many times the bytes taken from the file. */
    RG_FREE_MIB = 256,
    RG_PACKED_RATIO = 200,
    RG_DEFLATE_RATIO = 1032 /* which one layer of gzip or zip cannot exceed */
};

/* One layer, which owns those below it. */
typedef struct rg_layer rg_layer;
struct rg_layer {
    /* Gives from 1 to `bytes` bytes, or 0 at the end. */
    rg_status (*produce)(rg_layer *stream, char *to, int64_t bytes, int64_t *got);
    void (*close)(rg_layer *stream); /* may be NULL */
    rg_layer *below;                 /* NULL for the file itself */
    int file;
    int64_t file_bytes; /* -1 for a pipe */
    int64_t produced, ratio;
    bool is_archive;
    char head[RG_HEAD_BYTES]; /* the first bytes, after rg_layer_look */
    int head_bytes, head_given;
};

/* Close the stream whatever the status of these. */

rg_status rg_layer_open(const char *file, rg_layer **stream);
/* Puts a zeroed layer of `bytes`, which starts with an rg_layer, on top. */
rg_status rg_layer_push(rg_layer **stream, int64_t bytes);
/* Puts on top a layer that inflates gzip, or zlib's format. What follows that is ignored. */
rg_status rg_layer_push_inflater(rg_layer **stream);

/* Fills `head`, without taking those bytes. Nothing may have been read yet. */
rg_status rg_layer_look(rg_layer *stream);
/* Gets fewer bytes than were asked for only at the end. */
rg_status rg_layer_read(rg_layer *stream, void *to, int64_t bytes, int64_t *got);
/* Likewise, but drops them. */
rg_status rg_layer_skip(rg_layer *stream, int64_t bytes, int64_t *got);
/* Reads every layer to its end, where its checksum is. */
rg_status rg_layer_finish(rg_layer *stream);

/* Refuses a layer that would give `bytes` for `taken` bytes of the file. */
rg_status rg_layer_check_expansion(const rg_layer *stream, int64_t bytes, int64_t taken);

/* Accepts NULL. */
void rg_layer_close(rg_layer *stream);

#endif
