#include "io/packed/archive.h"

#include "core/arrays.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <unistd.h>

typedef struct unpacker {
    rg_layer stream;
    struct archive *archive;
    const char *name;
    rg_status failure; /* of the layer below */
    int64_t declared;  /* bytes of the members so far */
    char input[RG_LAYER_BUFFER_BYTES];
} unpacker;

static rg_status explain(const unpacker *self) {
    const char *cause = archive_error_string(self->archive);
    if (self->failure != RG_OK)
        return self->failure;
    return rg_fail(archive_errno(self->archive) == ENOMEM ? RG_NO_MEMORY : RG_BAD_INPUT,
                   "the %s data cannot be unpacked (%.*s); it may be truncated or damaged, so copy "
                   "or download it again",
                   self->name, cause ? (int)rg_least((int64_t)strcspn(cause, "\n"), 200) : 20,
                   cause ? cause : "no cause is given");
}

static la_ssize_t supply(struct archive *archive, void *data, const void **block) {
    unpacker *self = data;
    int64_t got = 0;
    (void)archive;
    *block = self->input;
    if (self->failure == RG_OK)
        self->failure = rg_layer_read(self->stream.below, self->input, sizeof self->input, &got);
    return self->failure == RG_OK ? got : ARCHIVE_FATAL;
}

static rg_status produce(rg_layer *stream, char *to, int64_t bytes, int64_t *got) {
    unpacker *self = (unpacker *)stream;
    *got = archive_read_data(self->archive, to, (size_t)bytes);
    return *got < 0 ? explain(self) : RG_OK;
}

static void close_unpacker(rg_layer *stream) {
    archive_read_free(((unpacker *)stream)->archive);
}

static int choose_reader(struct archive *archive, rg_packing packing) {
    if (packing == RG_TAR)
        return archive_read_support_format_tar(archive);
    if (packing == RG_ZIP)
        return archive_read_support_format_zip(archive);
    archive_read_support_format_raw(archive);
    return packing == RG_BZIP2 ? archive_read_support_filter_bzip2(archive)
           : packing == RG_XZ  ? archive_read_support_filter_xz(archive)
                               : archive_read_support_filter_zstd(archive);
}

rg_status rg_layer_push_unpacker(rg_layer **stream, rg_packing packing, const char *name) {
    rg_layer *below = *stream;
    RG_TRY(rg_layer_push(stream, sizeof(unpacker)));
    unpacker *self = (unpacker *)*stream;
    if (!(self->archive = archive_read_new()))
        return rg_fail(RG_NO_MEMORY, "out of memory for reading %s", name);
    self->name = name;
    self->stream.produce = produce;
    self->stream.close = close_unpacker;
    self->stream.is_archive = packing >= RG_TAR;
    /* With a warning, libarchive would run another program. */
    if (choose_reader(self->archive, packing) != ARCHIVE_OK)
        return rg_fail(RG_UNSUPPORTED, "this libarchive lacks %s; unpack the file first", name);
    /* A zip's directory, at its end, saves reading the members that are not wanted. */
    bool seeks = packing == RG_ZIP && !below->below && below->file_bytes >= 0 &&
                 lseek(below->file, 0, SEEK_SET) == 0;
    if (seeks)
        below->produced = below->file_bytes;
    struct archive_entry *entry = NULL;
    if ((seeks ? archive_read_open_fd(self->archive, below->file, RG_LAYER_BUFFER_BYTES)
               : archive_read_open(self->archive, self, NULL, supply, NULL)) != ARCHIVE_OK ||
        (packing < RG_TAR && archive_read_next_header(self->archive, &entry) != ARCHIVE_OK))
        return explain(self);
    return RG_OK;
}

/* libarchive gives names in the thread's character set, and none that this cannot spell. */
static int next_header(struct archive *archive, struct archive_entry **entry, const char **name) {
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), before = uselocale(utf8);
    int code = archive_read_next_header(archive, entry);
    *name = code == ARCHIVE_OK || code == ARCHIVE_WARN ? archive_entry_pathname(*entry) : NULL;
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return code;
}

rg_status rg_archive_next(rg_layer *archive, const char **member) {
    unpacker *self = (unpacker *)archive;
    struct archive_entry *entry = NULL;
    do {
        int code = next_header(self->archive, &entry, member);
        if (code == ARCHIVE_EOF)
            return RG_OK;
        if (code != ARCHIVE_OK && code != ARCHIVE_WARN)
            return explain(self);
        self->declared +=
            rg_least(rg_most(archive_entry_size(entry), 0), INT64_MAX - self->declared);
        if (archive->file_bytes >= 0)
            RG_TRY(rg_layer_check_expansion(archive, self->declared, archive->file_bytes));
    } while (!*member || archive_entry_filetype(entry) != AE_IFREG);
    while (**member == '/' || strncmp(*member, "./", 2) == 0)
        ++*member;
    return RG_OK;
}

const char *rg_libarchive_version(void) {
    return archive_version_string() + strlen("libarchive ");
}
