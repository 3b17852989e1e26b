#include "io/sniff.h"

#include "core/arrays.h"
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char hdf5_signature[] = {'\x89', 'H', 'D', 'F', '\r', '\n', '\x1a', '\n'};

enum { TAR_MARK_AT = 257 };

#define SIGNATURE(offset, text) offset, sizeof(text) - 1, text

static const struct {
    long offset, bytes;
    const char *text, *explanation;
} foreign[] = {
    {SIGNATURE(0, "BZh"), "the file is compressed with bzip2; run bunzip2 on it, or use gzip"},
    {SIGNATURE(0, "\xfd"
                  "7zXZ"),
     "the file is compressed with xz; run unxz on it, or use gzip"},
    {SIGNATURE(0, "\x28\xb5\x2f\xfd"),
     "the file is compressed with zstd; run unzstd on it, or use gzip"},
    {SIGNATURE(0, "\x1f\x8b"), "the file is compressed twice; run gunzip on it"},
    {SIGNATURE(TAR_MARK_AT, "ustar"),
     "the file is a tar archive; unpack it with tar -xf and name the matrix inside"},
    {SIGNATURE(0, "PK\x03\x04"),
     "the file is a zip archive or a SciPy .npz; unzip it, or load it with "
     "scipy.sparse.load_npz and save it with scipy.io.mmwrite"},
    {SIGNATURE(0, "\x93NUMPY"), "the file is a NumPy array; save it with scipy.io.mmwrite"},
    {SIGNATURE(0, "MATLAB 5.0"), "the file is in a MATLAB format before 7.3, which is not HDF5; "
                                 "save it again with save(FILE, NAME, '-v7.3')"},
    {SIGNATURE(0, "MATLAB 7.3"),
     "the MATLAB file is truncated, compressed or in a pipe; HDF5 needs the whole, plain file"},
    {SIGNATURE(0, "\x89HDF"), "the HDF5 file is truncated, compressed or in a pipe; HDF5 needs the "
                              "whole, plain file, so run gunzip on a compressed one"},
    {SIGNATURE(0, "version https://git-lfs"),
     "the file is a Git LFS pointer; fetch the data with git lfs pull"},
};

const char *rg_foreign_content(const char *start, long bytes) {
    for (size_t i = 0; i < sizeof foreign / sizeof *foreign; i++)
        if (foreign[i].offset + foreign[i].bytes <= bytes &&
            memcmp(start + foreign[i].offset, foreign[i].text, (size_t)foreign[i].bytes) == 0 &&
            (foreign[i].offset == 0 || memchr(start, '\0', (size_t)foreign[i].offset)))
            return foreign[i].explanation;
    return NULL;
}

/* HDF5 starts at 0, or after a user block of 512 bytes times a power of two. So may the first file
 * in a tar archive. */
static rg_status find_hdf5(int file, int64_t size, bool *hdf5) {
    char found[512] = "";
    RG_TRY(rg_read_at(file, found, rg_least(size, sizeof found), 0));
    if (memcmp(found + TAR_MARK_AT, "ustar", 5) == 0)
        return RG_OK;
    const int64_t bytes = sizeof hdf5_signature;
    for (int64_t at = 0; at + bytes <= size && !*hdf5; at = at ? 2 * at : 512) {
        RG_TRY(rg_read_at(file, found, bytes, at));
        *hdf5 = memcmp(found, hdf5_signature, sizeof hdf5_signature) == 0;
    }
    return RG_OK;
}

rg_status rg_sniff(const char *name, bool *hdf5) {
    struct stat about;
    *hdf5 = false;
    if (stat(name, &about) != 0)
        return rg_fail(RG_BAD_INPUT, "cannot open the file: %s", strerror(errno));
    if (S_ISDIR(about.st_mode))
        return rg_fail(RG_BAD_INPUT, "this is a folder; name the matrix file in it, such as the "
                                     "matrix.mtx.gz of a 10x folder");
    if (!S_ISREG(about.st_mode))
        return RG_OK;
    int file = open(name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return rg_fail(RG_BAD_INPUT, "cannot open the file: %s", strerror(errno));
    rg_status status = find_hdf5(file, about.st_size, hdf5);
    close(file);
    return status;
}
