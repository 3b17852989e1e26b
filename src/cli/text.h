/* Messages, figures for people, and JSON text. */
#ifndef ROWGEMM_CLI_TEXT_H
#define ROWGEMM_CLI_TEXT_H

#include "rowgemm.h"

#include <jansson.h>

enum { CLI_MESSAGE_BYTES = 2048 };

/* Records the message and returns `status`. The arguments may include rowgemm_message(). */
rowgemm_status cli_fail(rowgemm_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Text for people, like "1,234,567", "1.50 GiB" and "12.3 ms". Use as cli_bytes(n).text. */
typedef struct cli_label {
    char text[32];
} cli_label;
cli_label cli_number(int64_t number);
cli_label cli_bytes(int64_t bytes);
cli_label cli_seconds(double seconds);

/* Prints "NAME as FORMAT", the HDF5 path if there is one, and a line's end. */
void cli_print_source(const char *name, const char *format, const char *path);

/* A JSON string of any bytes: those that are not UTF-8 are written as \xNN. Null for NULL. */
json_t *cli_json_text(const char *text);
/* Writes indented text; on failure errno says why. */
bool cli_dump_json(const json_t *value, FILE *file);
/* Prints to standard output and releases `value`; fails if that is NULL. */
rowgemm_status cli_print_json(json_t *value);

#define CLI_TRY(call)                                                                              \
    do {                                                                                           \
        rowgemm_status cli_tried = (call);                                                         \
        if (cli_tried != ROWGEMM_OK)                                                               \
            return cli_tried;                                                                      \
    } while (0)

#endif
