#include "api/shapes.h"

#include <inttypes.h>
#include <stdio.h>

enum { FIRST = 1, LAST = 2 }; /* which operands are transposed */

typedef struct chain {
    int count;
    rowgemm_matrix *const *operands;
    const rowgemm_matrix *mask;
} chain;

typedef struct shape {
    int64_t rows, cols;
    const char *note;
} shape;

static shape shape_of(const chain *given, int transposes, int index) {
    const rg_matrix *matrix = &given->operands[index]->storage->matrix;
    bool transposed = transposes & (index == 0 ? FIRST : index == given->count - 1 ? LAST : 0);
    return transposed ? (shape){matrix->cols, matrix->rows, " once transposed"}
                      : (shape){matrix->rows, matrix->cols, ""};
}

/* The first operand that does not fit the one before; `count` for the mask; 0 if all fit. */
static int find_misfit(const chain *given, int transposes) {
    for (int i = 1; i < given->count; i++)
        if (shape_of(given, transposes, i - 1).cols != shape_of(given, transposes, i).rows)
            return i;
    const rg_matrix *mask = given->mask ? &given->mask->storage->matrix : NULL;
    bool fits = !mask || (mask->rows == shape_of(given, transposes, 0).rows &&
                          mask->cols == shape_of(given, transposes, given->count - 1).cols);
    return fits ? 0 : given->count;
}

static void add_name(const rowgemm_matrix *matrix, int number) {
    if (*matrix->name && number > 0)
        (void)rg_fail(RG_BAD_INPUT, "%s; operand %d is %s", rg_message(), number, matrix->name);
    else if (*matrix->name)
        (void)rg_fail(RG_BAD_INPUT, "%s; the mask is %s", rg_message(), matrix->name);
}

static void add_remedies(const chain *given, int asked) {
    static const char *const remedies[] = {"no transpose", "--transpose-a", "--transpose-b",
                                           "both --transpose-a and --transpose-b"};
    const char *joint = "; they would fit with";
    for (int other = 0; other <= (FIRST | LAST); other++) {
        if (find_misfit(given, other) != 0)
            continue;
        bool drops_one = (asked & ~other) && other;
        (void)rg_fail(RG_BAD_INPUT, "%s%s %s%s", rg_message(), joint, remedies[other],
                      drops_one ? " alone" : "");
        joint = ", or with";
    }
}

rg_status rg_check_shapes(int count, rowgemm_matrix *const operands[], const rowgemm_matrix *mask,
                          const rowgemm_options *options) {
    const chain given = {count, operands, mask};
    int asked = options->transpose_a * FIRST + options->transpose_b * LAST;
    int i = find_misfit(&given, asked);
    if (i == 0)
        return RG_OK;
    if (mask && i == count) {
        (void)rg_fail(RG_BAD_INPUT,
                      "the shapes do not match: the mask is %" PRId64 " x %" PRId64
                      " and the product is %" PRId64 " x %" PRId64,
                      mask->storage->matrix.rows, mask->storage->matrix.cols,
                      shape_of(&given, asked, 0).rows, shape_of(&given, asked, count - 1).cols);
        add_name(mask, 0);
    } else {
        shape left = shape_of(&given, asked, i - 1), right = shape_of(&given, asked, i);
        (void)rg_fail(RG_BAD_INPUT,
                      "the shapes do not match: operand %d is %" PRId64 " x %" PRId64
                      "%s and operand %d is %" PRId64 " x %" PRId64 "%s",
                      i, left.rows, left.cols, left.note, i + 1, right.rows, right.cols,
                      right.note);
        add_name(operands[i - 1], i);
        add_name(operands[i], i + 1);
    }
    add_remedies(&given, asked);
    return RG_BAD_INPUT;
}
