#include "io/packed/layer.h"

#include "core/arrays.h"
#include "core/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static rg_status produce_from_file(rg_layer *stream, char *to, int64_t bytes, int64_t *got) {
    while ((*got = read(stream->file, to, (size_t)bytes)) < 0)
        if (errno != EINTR)
            return rg_fail(RG_IO_FAILED, "cannot read the file: %s", strerror(errno));
    return RG_OK;
}

static void close_file(rg_layer *stream) {
    if (stream->file >= 0)
        close(stream->file);
}

rg_status rg_layer_open(const char *file, rg_layer **stream) {
    struct stat about;
    RG_TRY(rg_host_alloc(1, sizeof **stream, stream, "a stream"));
    **stream = (rg_layer){produce_from_file, close_file, .file = open(file, O_RDONLY | O_CLOEXEC)};
    if ((*stream)->file < 0 || fstat((*stream)->file, &about) != 0)
        return rg_fail(RG_BAD_INPUT, "cannot open the file: %s", strerror(errno));
    (*stream)->file_bytes = S_ISREG(about.st_mode) ? about.st_size : -1;
    return RG_OK;
}

rg_status rg_layer_push(rg_layer **stream, int64_t bytes) {
    rg_layer *layer = NULL, *below = *stream;
    RG_TRY(rg_host_alloc_zeroed(bytes, 1, &layer, "a stream"));
    *layer = (rg_layer){.below = below,
                        .file = below->file,
                        .file_bytes = below->file_bytes,
                        .ratio = RG_PACKED_RATIO};
    *stream = layer;
    return RG_OK;
}

/* gzip is left to zlib, which every build has. libarchive also ignores its checksum. */
typedef struct inflater {
    rg_layer stream;
    z_stream zlib;
    bool between; /* a member has ended, and another may follow */
    Bytef input[RG_LAYER_BUFFER_BYTES];
} inflater;

static rg_status produce_inflated(rg_layer *stream, char *to, int64_t bytes, int64_t *got) {
    inflater *self = (inflater *)stream;
    z_stream *zlib = &self->zlib;
    zlib->next_out = (Bytef *)to;
    zlib->avail_out = (uInt)bytes;
    for (*got = 0; *got == 0; *got = bytes - zlib->avail_out) {
        int64_t held = zlib->avail_in;
        if (held < 2) {
            int64_t more = 0;
            self->input[0] = held > 0 ? *zlib->next_in : 0;
            RG_TRY(rg_layer_read(stream->below, self->input + held, RG_LAYER_BUFFER_BYTES - held,
                                 &more));
            zlib->next_in = self->input;
            zlib->avail_in = (uInt)(held + more);
        }
        if (self->between && (zlib->avail_in < 2 || memcmp(zlib->next_in, "\x1f\x8b", 2) != 0))
            return RG_OK;
        if (self->between)
            inflateReset(zlib);
        int code = inflate(zlib, Z_NO_FLUSH);
        self->between = code == Z_STREAM_END;
        if (code == Z_BUF_ERROR)
            return rg_fail(RG_BAD_INPUT, "the gzip stream is truncated; copy or download it again");
        if (code != Z_OK && code != Z_STREAM_END)
            return rg_fail(code == Z_MEM_ERROR ? RG_NO_MEMORY : RG_BAD_INPUT,
                           "the gzip stream cannot be decompressed (%s); copy or download it again",
                           zlib->msg ? zlib->msg : zError(code));
    }
    return RG_OK;
}

static void close_inflater(rg_layer *stream) {
    inflateEnd(&((inflater *)stream)->zlib);
}

rg_status rg_layer_push_inflater(rg_layer **stream) {
    const int either_header = 32 + MAX_WBITS;
    RG_TRY(rg_layer_push(stream, sizeof(inflater)));
    inflater *self = (inflater *)*stream;
    if (inflateInit2(&self->zlib, either_header) != Z_OK)
        return rg_fail(RG_NO_MEMORY, "out of memory for a gzip stream");
    self->stream.produce = produce_inflated;
    self->stream.close = close_inflater;
    if (!self->stream.below->below)
        self->stream.ratio = RG_DEFLATE_RATIO;
    return RG_OK;
}

rg_status rg_layer_check_expansion(const rg_layer *stream, int64_t bytes, int64_t taken) {
    if (!stream->below || (bytes - ((int64_t)RG_FREE_MIB << 20)) / stream->ratio <= taken)
        return RG_OK;
    return rg_fail(RG_BAD_INPUT,
                   "the file expands past the limit of %d MiB plus %d times its size; if you trust "
                   "it, unpack it yourself",
                   RG_FREE_MIB, (int)stream->ratio);
}

rg_status rg_layer_read(rg_layer *stream, void *to, int64_t bytes, int64_t *got) {
    const rg_layer *file = stream;
    while (file->below)
        file = file->below;
    *got = rg_least(bytes, stream->head_bytes - stream->head_given);
    memmove(to, stream->head + stream->head_given, (size_t)*got);
    stream->head_given += (int)*got;
    for (int64_t step = 1; step > 0 && *got < bytes; *got += step) {
        RG_TRY(stream->produce(stream, (char *)to + *got, rg_least(bytes - *got, 1 << 26), &step));
        stream->produced += step;
        RG_TRY(rg_layer_check_expansion(stream, stream->produced, file->produced));
    }
    return RG_OK;
}

rg_status rg_layer_look(rg_layer *stream) {
    int64_t got = 0;
    stream->head_bytes = stream->head_given = 0;
    memset(stream->head, 0, sizeof stream->head);
    RG_TRY(rg_layer_read(stream, stream->head, sizeof stream->head, &got));
    stream->head_bytes = (int)got;
    return RG_OK;
}

rg_status rg_layer_skip(rg_layer *stream, int64_t bytes, int64_t *got) {
    char dropped[1 << 16];
    *got = 0;
    for (int64_t step = 1; step > 0 && *got < bytes; *got += step)
        RG_TRY(rg_layer_read(stream, dropped, rg_least(bytes - *got, sizeof dropped), &step));
    return RG_OK;
}

rg_status rg_layer_finish(rg_layer *stream) {
    for (int64_t got = 0; stream->below; stream = stream->below)
        RG_TRY(rg_layer_skip(stream, INT64_MAX, &got));
    return RG_OK;
}

void rg_layer_close(rg_layer *stream) {
    for (rg_layer *below = NULL; stream; stream = below) {
        below = stream->below;
        if (stream->close)
            stream->close(stream);
        free(stream);
    }
}
