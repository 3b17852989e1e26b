/* The options that a command takes, and their values in a request. */
#include "cli/request.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const rowgemm_option config_option = {
    "config", "FILE", "JSON file whose keys are these options' names; flags win"};

static const rowgemm_option *library_option(const char *name) {
    const rowgemm_option *option = NULL;
    for (int i = 0; (option = rowgemm_option_at(i)); i++)
        if (strcmp(option->name, name) == 0)
            break;
    return option;
}

const rowgemm_option *cli_option_at(const cli_command *command, int index) {
    for (const rowgemm_option *own = command->own_options; own && own->name; own++)
        if (index-- == 0)
            return own;
    for (const char *const *name = command->library_options; name && *name; name++)
        if (index-- == 0)
            return library_option(*name);
    return index == 0 ? &config_option : NULL;
}

const rowgemm_option *cli_option_named(const cli_command *command, const char *name) {
    const rowgemm_option *option = NULL;
    for (int i = 0; (option = cli_option_at(command, i)); i++)
        if (strcmp(option->name, name) == 0)
            break;
    return option;
}

char cli_letter_of(const rowgemm_option *option) {
    static const char *const lettered[] = {"o output", "k top-k", "I inflation"};
    for (size_t i = 0; i < sizeof lettered / sizeof *lettered; i++)
        if (strcmp(lettered[i] + 2, option->name) == 0)
            return *lettered[i];
    return 0;
}

int cli_edit_distance(const char *typed, const char *known) {
    enum { LONGEST = 64 };
    int row[LONGEST + 1];
    int length = (int)strnlen(known, LONGEST);
    for (int j = 0; j <= LONGEST; j++)
        row[j] = j;
    for (int i = 0; typed[i] && i < LONGEST; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int replaced = diagonal + (tolower((unsigned char)typed[i]) != known[j - 1]);
            int skipped = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replaced < skipped ? replaced : skipped;
        }
    }
    return row[length];
}

rowgemm_status cli_unknown_option(const cli_request *request, const cli_command *command,
                                  const char *kind, const char *prefix, const char *name) {
    if (cli_option_named(request->main_command, name))
        return cli_fail(ROWGEMM_BAD_INPUT, "the %s \"%s%s\" is for %s; see rowgemm %s --help", kind,
                        prefix, name, request->main_command->name, command->name);
    if (strcmp(name, "threshold") == 0 && cli_option_named(command, "drop"))
        return cli_fail(
            ROWGEMM_BAD_INPUT,
            "unknown %s \"%s%s\" for %s; \"%sdrop\" removes entries of small magnitude, and "
            "\"%sat-least\" keeps those that reach a signed value",
            kind, prefix, name, command->name, prefix, prefix);
    const char *nearest = "";
    int least = INT_MAX;
    const rowgemm_option *option = NULL;
    for (int i = 0; (option = cli_option_at(command, i)); i++) {
        bool abbreviates = strncmp(option->name, name, strlen(name)) == 0;
        int distance = abbreviates ? 0 : cli_edit_distance(name, option->name);
        if (distance < least) {
            least = distance;
            nearest = option->name;
        }
    }
    return cli_fail(ROWGEMM_BAD_INPUT, "unknown %s \"%s%s\" for %s; the nearest is \"%s%s\"", kind,
                    prefix, name, command->name, prefix, nearest);
}

rowgemm_status cli_set(cli_request *request, const rowgemm_option *option, const char *value) {
    if (option == library_option(option->name))
        CLI_TRY(rowgemm_options_set(request->options, option->name, value));
    else if (!option->argument && strcmp(value, "true") != 0 && strcmp(value, "false") != 0)
        return cli_fail(ROWGEMM_BAD_INPUT, "%s must be true or false, not \"%s\"", option->name,
                        value);
    else if (!*value)
        return cli_fail(ROWGEMM_BAD_INPUT, "%s must not be empty", option->name);
    /* Unchecked, because a file's name need not be UTF-8. */
    if (json_object_set_new(request->settings, option->name, json_string_nocheck(value)) != 0)
        return cli_fail(ROWGEMM_NO_MEMORY, "out of memory for the options");
    return ROWGEMM_OK;
}

rowgemm_status cli_add_operand(cli_request *request, const char *name) {
    size_t bytes = (size_t)(request->operand_count + 1) * sizeof *request->operands;
    const char **operands = realloc((void *)request->operands, bytes);
    if (operands) {
        request->operands = operands;
        operands[request->operand_count] = strdup(name);
    }
    if (!operands || !operands[request->operand_count])
        return cli_fail(ROWGEMM_NO_MEMORY, "out of memory for the operands' names");
    request->operand_count++;
    return ROWGEMM_OK;
}

const char *cli_text(const cli_request *request, const char *name) {
    return json_string_value(json_object_get(request->settings, name));
}

bool cli_switch(const cli_request *request, const char *name) {
    const char *text = cli_text(request, name);
    return text && strcmp(text, "true") == 0;
}

rowgemm_status cli_count(const cli_request *request, const char *name, int most, int *value) {
    const char *text = cli_text(request, name);
    if (!text)
        return ROWGEMM_OK;
    char *end = NULL;
    long long count = strtoll(text, &end, 10);
    if (*end || count < 1 || count > most)
        return cli_fail(ROWGEMM_BAD_INPUT, "%s must be a whole number from 1 to %d, not \"%s\"",
                        name, most, text);
    *value = (int)count;
    return ROWGEMM_OK;
}

rowgemm_status cli_require(const cli_request *request, const char *name) {
    if (cli_text(request, name))
        return ROWGEMM_OK;
    const rowgemm_option *option = cli_option_named(request->main_command, name);
    return cli_fail(ROWGEMM_BAD_INPUT, "this command needs -%c %s, or --%s", cli_letter_of(option),
                    option->argument, name);
}

rowgemm_status cli_blame_operands(const cli_request *request, rowgemm_status status) {
    for (int i = request->operand_count - 1; status == ROWGEMM_BAD_INPUT && i >= 0; i--)
        (void)cli_fail(status, "%s%s %s", request->operands[i],
                       i == request->operand_count - 1 ? ":" : " and", rowgemm_message());
    return status;
}

json_t *cli_operand_names(const cli_request *request, int count) {
    json_t *names = json_array();
    for (int i = 0; i < count; i++)
        (void)json_array_append_new(names, cli_json_text(request->operands[i]));
    return names;
}
