/* libFuzzer target: what is in an archive, be it a .npz, a 10x folder or anything else. The input
 * is each member's name, a line end and its content, with "~~" between members. The target zips
 * them, since a fuzzer would hardly get a checksum right. */
#include "read.h"

#include <archive.h>
#include <archive_entry.h>

static void add_member(struct archive *zip, const char *start, const char *end) {
    const char *content = memchr(start, '\n', (size_t)(end - start));
    char name[64];
    if (!content)
        return;
    (void)snprintf(name, sizeof name, "%.*s", (int)(content++ - start), start);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, end - content);
    if (*name && archive_write_header(zip, entry) == ARCHIVE_OK)
        archive_write_data(zip, content, (size_t)(end - content));
    archive_entry_free(entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static char packed[1 << 18];
    size_t bytes = 0;
    struct archive *zip = archive_write_new();
    archive_write_set_format_zip(zip);
    archive_write_zip_set_compression_store(zip);
    archive_write_open_memory(zip, packed, sizeof packed, &bytes);
    for (size_t at = 0; at < size;) {
        const uint8_t *mark = memmem(data + at, size - at, "~~", 2),
                      *end = mark ? mark : data + size;
        add_member(zip, (const char *)data + at, (const char *)end);
        at = (size_t)(end - data) + 2;
    }
    archive_write_free(zip);
    return check_read(".zip", "", 0, packed, bytes);
}
