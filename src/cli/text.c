#include "cli/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

rowgemm_status cli_fail(rowgemm_status status, const char *format, ...) {
    char message[CLI_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return rowgemm_fail(status, message);
}

cli_label cli_number(int64_t number) {
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRId64, number);
    cli_label label = {{0}};
    char *end = label.text;
    for (int i = 0; i < count; i++) {
        *end++ = digits[i];
        int left = count - 1 - i;
        if (left > 0 && left % 3 == 0 && digits[i] != '-')
            *end++ = ',';
    }
    return label;
}

static cli_label three_digits(double value, const char *unit) {
    cli_label label;
    int decimals = (value < 99.95) + (value < 9.995);
    (void)snprintf(label.text, sizeof label.text, "%.*f %s", decimals, value, unit);
    return label;
}

cli_label cli_bytes(int64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    int unit = 0;
    for (; value >= 1024 && unit < 6; unit++)
        value /= 1024;
    if (unit > 0)
        return three_digits(value, units[unit]);
    cli_label label;
    (void)snprintf(label.text, sizeof label.text, "%" PRId64 " B", bytes);
    return label;
}

cli_label cli_seconds(double seconds) {
    if (seconds < 1e-3)
        return three_digits(seconds * 1e6, "us");
    return seconds < 1 ? three_digits(seconds * 1e3, "ms") : three_digits(seconds, "s");
}

void cli_print_source(const char *name, const char *format, const char *path) {
    printf("%s as %s%s%s\n", name, format, path ? ", path " : "", path ? path : "");
}

/* The bytes of the UTF-8 character at `text`, or 0. Jansson is the judge of what is valid. */
static size_t character_bytes(const char *text) {
    for (size_t bytes = 1; bytes <= 4 && text[bytes - 1]; bytes++) {
        json_t *character = json_stringn(text, bytes);
        if (character) {
            json_decref(character);
            return bytes;
        }
    }
    return 0;
}

json_t *cli_json_text(const char *text) {
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    if (string)
        return string;
    char *escaped = malloc(4 * strlen(text) + 1);
    if (!escaped)
        return NULL;
    size_t length = 0;
    while (*text) {
        size_t bytes = character_bytes(text);
        if (bytes == 0)
            length += (size_t)snprintf(escaped + length, 5, "\\x%02x", (unsigned char)*text++);
        for (; bytes > 0; bytes--)
            escaped[length++] = *text++;
    }
    string = json_stringn(escaped, length);
    free(escaped);
    return string;
}

bool cli_dump_json(const json_t *value, FILE *file) {
    return json_dumpf(value, file, JSON_INDENT(2) | JSON_REAL_PRECISION(9)) == 0 &&
           fputc('\n', file) != EOF && fflush(file) == 0;
}

rowgemm_status cli_print_json(json_t *value) {
    if (!value)
        return cli_fail(ROWGEMM_NO_MEMORY, "out of memory for the JSON text");
    bool printed = cli_dump_json(value, stdout);
    json_decref(value);
    if (!printed)
        return cli_fail(ROWGEMM_IO_FAILED, "cannot write to standard output: %s", strerror(errno));
    return ROWGEMM_OK;
}
