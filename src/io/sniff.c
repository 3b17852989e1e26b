#include "io/sniff.h"

#include "core/arrays.h"
#include "io/file.h"
#include "io/name.h"
#include "io/packed/archive.h"
#include "io/packed/unpack.h"

#include <errno.h>
#include <sys/stat.h>

#define SIGNATURE(text) text, sizeof(text) - 1
#define NOT_PLAIN(what)                                                                            \
    "the " what " file is truncated, packed or in a pipe, and is read only as a whole, plain "     \
    "file; unpack it first, as with gunzip or tar -xf"
#define TO_EDGES(what, call)                                                                       \
    "the file is " what ", which is not read; if it lists edges, save them with pandas." call      \
    "(FILE).to_csv(\"edges.csv\", index=False)"
#define FROM_R(what)                                                                               \
    "the file is R's " what ", which is not read; load it in R and save the matrix with "          \
    "Matrix::writeMM"

/* A kind other than text is read if the file is plain. */
static const struct signature {
    const char *text;
    int64_t bytes;
    rg_file_kind kind;
    const char *explanation;
} signatures[] = {
    {SIGNATURE("MATLAB 5.0"), RG_MATLAB_FILE, NOT_PLAIN("MATLAB")},
    {SIGNATURE("\0\x12\x7b\x50"), RG_PETSC_FILE, NOT_PLAIN("PETSc")},
    {SIGNATURE("\0\0\0\0\0\x12\x7b\x50"), RG_PETSC_FILE, NOT_PLAIN("PETSc")},
    {SIGNATURE("\x93NUMPY"), RG_NPY_FILE, NOT_PLAIN("NumPy")},
    {SIGNATURE("MATLAB 7.3"), RG_TEXT_FILE, NOT_PLAIN("MATLAB")},
    {SIGNATURE("\x89HDF"), RG_TEXT_FILE, NOT_PLAIN("HDF5")},
    {SIGNATURE("\0\x12\x7b\x4e"), RG_TEXT_FILE,
     "the PETSc file starts with a vector; save the matrix first, or in a file of its own"},
    {SIGNATURE("PAR1\x15"), RG_TEXT_FILE, TO_EDGES("Parquet", "read_parquet")},
    {SIGNATURE("ARROW1\0"), RG_TEXT_FILE, TO_EDGES("Arrow", "read_feather")},
    {SIGNATURE("X\n\0\0\0"), RG_TEXT_FILE, FROM_R("RDS")},
    {SIGNATURE("RDX2\n"), RG_TEXT_FILE, FROM_R("RData")},
    {SIGNATURE("RDX3\n"), RG_TEXT_FILE, FROM_R("RData")},
    {SIGNATURE("7z\xbc\xaf"), RG_TEXT_FILE, "the file is a 7z archive; unpack it with 7z x"},
    {SIGNATURE("{\"id\":"), RG_TEXT_FILE,
     "the file is JSON, as BIOM 1.0 is; convert that with biom convert -i FILE -o NEW --to-hdf5"},
    {SIGNATURE("# Created by Octave"), RG_TEXT_FILE,
     "the file is in Octave's text format; save it again with save -v7 or save -hdf5"},
    {SIGNATURE("Octave-1-"), RG_TEXT_FILE,
     "the file is in Octave's binary format; save it again with save -v7 or save -hdf5"},
    {SIGNATURE("version https://git-lfs"), RG_TEXT_FILE,
     "the file is a Git LFS pointer; fetch the data with git lfs pull"},
};

static const struct signature *signature_of(const char *start, int64_t bytes) {
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++)
        if (signatures[i].bytes <= bytes &&
            memcmp(start, signatures[i].text, (size_t)signatures[i].bytes) == 0)
            return &signatures[i];
    return NULL;
}

/* The start of the nth line from 0, or the end of the text. */
static const char *line_at(const char *text, int n) {
    for (; n > 0; n--)
        text += strcspn(text, "\n"), text += *text != '\0';
    return text;
}

/* How many whole numbers a line starts with, and whether that is all of it. */
static int count_numbers(const char *line, bool *alone) {
    int count = 0;
    for (size_t length = 0;; line += length, count++) {
        line += strspn(line, " \r");
        length = strspn(line, "-0123456789");
        *alone = *line == '\n' || !*line;
        if (length == 0 || !strchr(" \r\n", line[length]))
            return count;
    }
}

/* Its second line counts the file's lines, and its third has a type like "RUA" and the sizes. */
static bool is_rutherford_boeing(const char *text) {
    const char *type = line_at(text, 2);
    bool alone = false;
    return count_numbers(line_at(text, 1), &alone) >= 4 && alone && strlen(type) > 3 &&
           strchr("RCIPQrcipq", type[0]) && strchr("SUHZRsuhzr", type[1]) &&
           strchr("AEae", type[2]) && count_numbers(type + 3, &alone) >= 3;
}

/* The first and last row and column, and then entries, each with a real value. */
static bool is_hypre(const char *text) {
    bool alone = false;
    return count_numbers(text, &alone) == 4 && alone &&
           count_numbers(line_at(text, 1), &alone) == 2 && !alone;
}

const char *rg_foreign_content(const char *start, int64_t bytes) {
    const struct signature *known = signature_of(start, bytes);
    char text[RG_HEAD_BYTES + 1] = "";
    memcpy(text, start, (size_t)(bytes = rg_least(bytes, RG_HEAD_BYTES)));
    if (known)
        return known->explanation;
    int64_t controls = 0;
    for (int64_t i = 0; i < bytes; i++)
        controls +=
            (unsigned char)text[i] < ' ' && (!text[i] || !strchr("\t\n\r\f\x1a\x1b", text[i]));
    if (controls > 1 + bytes / 50)
        return "the file is binary, and in none of the formats that are read: HDF5, MATLAB 5 and "
               "7, "
               "NumPy, PETSc, and Matrix Market or an edge list, which may be packed";
    if (is_rutherford_boeing(text))
        return "the file is Rutherford-Boeing or Harwell-Boeing, which is not read; download the "
               "Matrix Market or MATLAB form of the matrix or, if its type is RUA, convert it with "
               "scipy.io.mmwrite(\"A.mtx\", scipy.io.hb_read(FILE))";
    if (is_hypre(text))
        return "the file is one rank's part of a matrix in hypre's IJ format, which is not read; "
               "join the parts as Matrix Market with awk 'NR == 1 {r = $1; c = $3} FNR == 1 "
               "{m = $2 - r + 1; n = $4 - c + 1; next} {e[++k] = ($1 - r + 1) \" \" ($2 - c + 1) "
               "\" \" $3} END {print \"%%MatrixMarket matrix coordinate real general\"; "
               "print m, n, k; for (i = 1; i <= k; i++) print e[i]}' NAME.0* > A.mtx";
    return NULL;
}

/* HDF5 starts at 0, or after a user block of 512 bytes times a power of two. */
static rg_status find_hdf5(const rg_layer *file, rg_file_kind *kind) {
    char found[8];
    for (int64_t at = 0; at + 8 <= file->file_bytes; at = at ? 2 * at : 512) {
        RG_TRY(rg_read_at(file->file, found, sizeof found, at));
        if (memcmp(found, "\x89HDF\r\n\x1a\n", sizeof found) == 0) {
            *kind = RG_HDF5_FILE;
            break;
        }
    }
    return RG_OK;
}

static rg_status classify(rg_layer *content, rg_file_kind *kind) {
    if (content->is_archive) {
        const char *first = NULL;
        bool zip = memcmp(content->below->head, "PK", 2) == 0;
        content->ratio = RG_DEFLATE_RATIO;
        RG_TRY(zip ? rg_archive_next(content, &first) : RG_OK);
        *kind = first && rg_ends_with(first, ".npy") ? RG_NPZ_FILE : RG_ARCHIVE_FILE;
    } else if (!content->below) {
        const struct signature *known = signature_of(content->head, content->head_bytes);
        *kind = known ? known->kind : RG_TEXT_FILE;
        return find_hdf5(content, kind);
    }
    return RG_OK;
}

rg_status rg_sniff(const char *name, rg_file_kind *kind) {
    struct stat about;
    *kind = RG_TEXT_FILE;
    if (stat(name, &about) != 0)
        return rg_fail(RG_BAD_INPUT, "cannot open the file: %s", strerror(errno));
    if (S_ISDIR(about.st_mode))
        *kind = RG_FOLDER;
    if (!S_ISREG(about.st_mode))
        return RG_OK;
    rg_layer *content = NULL;
    rg_status status = rg_unpack(name, NULL, &content);
    if (status == RG_OK)
        status = classify(content, kind);
    rg_layer_close(content);
    return status;
}
