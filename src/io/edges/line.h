/* One line of an edge list. */
#ifndef RG_IO_EDGES_LINE_H
#define RG_IO_EDGES_LINE_H

#include "core/status.h"
#include "io/text/scan.h"

#include <string.h>

enum { RG_LONGEST_NAME = 4096 };

/* The columns of an edge. */
enum { RG_SOURCE, RG_TARGET, RG_WEIGHT, RG_ROLES };

typedef struct rg_dialect {
    char separator;       /* a tab, comma or semicolon; or a space, for any run of blanks */
    int columns;          /* the most that a line may have */
    int places[RG_ROLES]; /* the column of each role; -1 for a weight that no line has */
} rg_dialect;

/* Without its quotes and the blanks around it. It is UTF-8, with no control character but tabs. */
typedef struct rg_field {
    const char *text;
    int length;
    bool escaped; /* its quotes are still doubled */
} rg_field;

typedef struct rg_edge {
    rg_field fields[RG_ROLES]; /* the weight's is empty if there is none */
    double weight;
} rg_edge;

/* Whether a line is blank, a comment, or a spreadsheet's empty row. */
bool rg_is_idle_line(const char *line);

/* These return NULL after recording the cause of a failure, and else a place further on the line.
 */

/* Reads the field at `at`. The result is the start of the next, or the line's end. */
const char *rg_take_field(const char *at, char separator, rg_field *field);
/* Reads a line that is not idle. */
const char *rg_take_edge(const char *line, const rg_dialect *dialect, rg_edge *edge);

bool rg_field_is_number(rg_field field, double *value);

/* Whether a spreadsheet would take a name for a formula, once any apostrophes before it are gone.
 * Between commas such a name has one more apostrophe, which makes it text. */
static inline bool rg_is_formula(const char *name, int length) {
    while (length > 0 && *name == '\'')
        name++, length--;
    return length > 0 && strchr("=+-@\t", *name);
}

#endif
