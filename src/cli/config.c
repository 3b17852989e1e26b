/* Reads a --config file. */
#include "cli/request.h"

#include <errno.h>
#include <iconv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CONFIG_BYTES = 1 << 20 };

static rowgemm_status read_bytes(const char *path, const char *what, char *bytes, size_t *count) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return cli_fail(ROWGEMM_BAD_INPUT, "%s", strerror(errno));
    *count = fread(bytes, 1, MAX_CONFIG_BYTES + 1, file);
    int error = ferror(file) ? errno : 0;
    (void)fclose(file);
    if (error)
        return cli_fail(ROWGEMM_BAD_INPUT, "%s", strerror(error));
    if (*count > MAX_CONFIG_BYTES)
        return cli_fail(ROWGEMM_BAD_INPUT, "%s is at most 1 MiB", what);
    return ROWGEMM_OK;
}

static bool starts_with(const char *bytes, size_t count, const char *mark) {
    return count >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

/* Leaves UTF-8 without a byte order mark in `text`, which has room for twice the bytes. */
static rowgemm_status decode(char *bytes, size_t count, char *text, size_t *length) {
    if (!starts_with(bytes, count, "\xff\xfe") && !starts_with(bytes, count, "\xfe\xff")) {
        size_t mark = starts_with(bytes, count, "\xef\xbb\xbf") ? 3 : 0;
        *length = count - mark;
        memcpy(text, bytes + mark, *length);
        return ROWGEMM_OK;
    }
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return cli_fail(ROWGEMM_BAD_INPUT, "it is UTF-16; save it as UTF-8");
    char *end = text;
    size_t room = 2 * count;
    size_t converted = iconv(converter, &bytes, &count, &end, &room);
    (void)iconv_close(converter);
    *length = (size_t)(end - text);
    return converted == (size_t)-1 ? cli_fail(ROWGEMM_BAD_INPUT, "it is not valid UTF-16")
                                   : ROWGEMM_OK;
}

rowgemm_status cli_load_json(const char *path, const char *what, json_t **config) {
    char *bytes = malloc(3 * (size_t)MAX_CONFIG_BYTES + 1);
    if (!bytes)
        return cli_fail(ROWGEMM_NO_MEMORY, "out of memory");
    char *text = bytes + MAX_CONFIG_BYTES + 1;
    size_t length = 0;
    rowgemm_status status = read_bytes(path, what, bytes, &length);
    if (status == ROWGEMM_OK)
        status = decode(bytes, length, text, &length);
    if (status == ROWGEMM_OK) {
        json_error_t error;
        *config = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
        if (!*config)
            status = cli_fail(ROWGEMM_BAD_INPUT, "line %d, column %d: %s", error.line, error.column,
                              error.text);
        else if (!json_is_object(*config))
            status = cli_fail(ROWGEMM_BAD_INPUT, "%s is a JSON object", what);
    }
    free(bytes);
    return status;
}

static rowgemm_status take_operands(const json_t *names, cli_request *request) {
    bool wanted = request->operand_count == 0;
    bool valid = json_is_array(names);
    for (size_t i = 0; valid && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        valid = name != NULL;
        if (valid && wanted)
            CLI_TRY(cli_add_operand(request, name));
    }
    return valid ? ROWGEMM_OK : cli_fail(ROWGEMM_BAD_INPUT, "operands must be a list of strings");
}

static rowgemm_status take_key(const cli_command *command, const char *key, const json_t *value,
                               cli_request *request) {
    if (strcmp(key, "description") == 0)
        return ROWGEMM_OK;
    if (strcmp(key, "operands") == 0)
        return take_operands(value, request);
    if (strcmp(key, "config") == 0)
        return cli_fail(ROWGEMM_BAD_INPUT, "a configuration cannot name another");
    const rowgemm_option *option = cli_option_named(command, key);
    if (!option && cli_edit_distance(key, "operands") <= 2)
        return cli_fail(ROWGEMM_BAD_INPUT, "unknown key \"%s\"; the nearest is \"operands\"", key);
    if (!option)
        return cli_unknown_option(request, command, "key", "", key);
    if (cli_text(request, key) || json_is_null(value))
        return ROWGEMM_OK;
    if (json_is_string(value))
        return cli_set(request, option, json_string_value(value));
    if (json_is_array(value) || json_is_object(value))
        return cli_fail(ROWGEMM_BAD_INPUT, "%s must be one value, not a list or an object", key);
    if (json_is_boolean(value) && option->argument)
        return cli_fail(ROWGEMM_BAD_INPUT, "%s needs a value: %s", key, option->argument);
    char text[64] = "";
    /* Programs often write a whole number as 2.0 or 1e9. */
    if (json_is_real(value) && fabs(json_real_value(value)) < 0x1p63 &&
        json_real_value(value) == floor(json_real_value(value)))
        (void)snprintf(text, sizeof text, "%.0f", json_real_value(value));
    else
        (void)json_dumpb(value, text, sizeof text - 1, JSON_ENCODE_ANY);
    return cli_set(request, option, text);
}

rowgemm_status cli_read_config(const cli_command *command, const char *path, cli_request *request) {
    json_t *config = NULL;
    rowgemm_status status = cli_load_json(path, "a configuration", &config);
    for (void *at = json_object_iter(config); at && status == ROWGEMM_OK;
         at = json_object_iter_next(config, at))
        status = take_key(command, json_object_iter_key(at), json_object_iter_value(at), request);
    json_decref(config);
    return status == ROWGEMM_OK ? status : cli_fail(status, "%s: %s", path, rowgemm_message());
}
