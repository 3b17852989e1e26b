/* An HDF5 filter that decodes LZF, which h5py builds in and AnnData files often use. */
#include "io/hdf5/library.h"

#include <string.h>

enum { LZF_FILTER = 32000, LITERAL_CODES = 32, LONG_MATCH = 7 };

/* Returns the decoded size, or 0 if the data is malformed. With a NULL `out` it only measures. */
static size_t decode(const unsigned char *in, size_t size, unsigned char *out) {
    size_t made = 0;
    for (const unsigned char *end = in + size; in < end;) {
        size_t code = *in++, length = code >> 5;
        size_t follows = code < LITERAL_CODES ? code + 1 : length == LONG_MATCH ? 2 : 1;
        if (follows > (size_t)(end - in))
            return 0;
        if (code < LITERAL_CODES) {
            length = follows;
            if (out)
                memcpy(out + made, in, length);
        } else {
            length += 2 + (length == LONG_MATCH ? in[0] : 0);
            size_t distance = (code % LITERAL_CODES << 8) + in[follows - 1] + 1;
            if (distance > made)
                return 0;
            for (size_t at = made; out && at < made + length; at++)
                out[at] = out[at - distance];
        }
        in += follows;
        made += length;
    }
    return made;
}

static size_t filter(unsigned flags, size_t setting_count, const unsigned settings[], size_t bytes,
                     size_t *capacity, void **buffer) {
    (void)setting_count;
    (void)settings;
    size_t size = flags & H5Z_FLAG_REVERSE ? decode(*buffer, bytes, NULL) : 0;
    unsigned char *out = size > 0 ? H5allocate_memory(size, false) : NULL;
    if (!out)
        return 0;
    decode(*buffer, bytes, out);
    H5free_memory(*buffer);
    *buffer = out;
    *capacity = size;
    return size;
}

void rg_h5_provide_lzf(void) {
    static const H5Z_class2_t lzf = {.version = H5Z_CLASS_T_VERS,
                                     .id = LZF_FILTER,
                                     .decoder_present = 1,
                                     .name = "lzf",
                                     .filter = filter};
    if (H5Zfilter_avail(LZF_FILTER) <= 0)
        H5Zregister(&lzf);
}
