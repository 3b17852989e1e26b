/* Reads the command line. */
#include "cli/request.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FLAGS = 64, OPERAND = 1, LONG_FLAG = 256 };

static void print_quoted(FILE *text, const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789+,-./:=@_";
    if (*word && !word[strspn(word, plain)]) {
        (void)fputs(word, text);
        return;
    }
    (void)fputc('\'', text);
    for (; *word; word++)
        (void)(*word == '\'' ? fputs("'\\''", text) : fputc(*word, text));
    (void)fputc('\'', text);
}

/* As a shell would take it. NULL if out of memory. */
static char *join_command_line(int argc, char **argv) {
    char *line = NULL;
    size_t length = 0;
    FILE *text = open_memstream(&line, &length);
    if (!text)
        return NULL;
    (void)fputs("rowgemm", text);
    for (int i = 1; i < argc; i++) {
        (void)fputc(' ', text);
        print_quoted(text, argv[i]);
    }
    (void)fclose(text);
    return line;
}

static const rowgemm_option *option_lettered(const cli_command *command, char letter) {
    const rowgemm_option *option = NULL;
    for (int i = 0; (option = cli_option_at(command, i)); i++)
        if (cli_letter_of(option) == letter)
            break;
    return option;
}

/* Looks the name up again because getopt_long takes abbreviations, which a new flag would break. */
static rowgemm_status take_flag(const cli_command *command, const char *word, bool lacks_value,
                                cli_request *request) {
    char name[128];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    const rowgemm_option *option =
        word[1] == '-' ? cli_option_named(command, name) : option_lettered(command, word[1]);
    if (!option && word[1] == '-')
        return cli_unknown_option(request, command, "option", "--", name);
    if (!option)
        return cli_fail(ROWGEMM_BAD_INPUT, "unknown option \"%s\"; see rowgemm %s --help", word,
                        command->name);
    if (lacks_value || (optarg && !strchr(word, '=') && strncmp(optarg, "--", 2) == 0))
        return cli_fail(ROWGEMM_BAD_INPUT, "%s needs a value: %s", word, option->argument);
    return cli_set(request, option, optarg ? optarg : "true");
}

static rowgemm_status take_words(const cli_command *command, int count, char **words,
                                 cli_request *request) {
    struct option flags[MAX_FLAGS + 1] = {{0}};
    const rowgemm_option *option = NULL;
    for (int i = 0; i < MAX_FLAGS && (option = cli_option_at(command, i)); i++)
        flags[i] =
            (struct option){.name = option->name,
                            .has_arg = option->argument ? required_argument : optional_argument,
                            .val = LONG_FLAG};
    for (;;) {
        const char *word = words[optind];
        int found = getopt_long(count, words, "-:o:k:I:", flags, NULL);
        if (found == -1)
            break;
        CLI_TRY(found == OPERAND ? cli_add_operand(request, word)
                                 : take_flag(command, word, found == ':', request));
    }
    for (int i = optind; i < count; i++)
        CLI_TRY(cli_add_operand(request, words[i]));
    return ROWGEMM_OK;
}

rowgemm_status cli_parse(const cli_command *command, int argc, char **argv, cli_request *request) {
    CLI_TRY(rowgemm_options_create(&request->options));
    request->settings = json_object();
    request->command_line = join_command_line(argc, argv);
    if (!request->settings || !request->command_line)
        return cli_fail(ROWGEMM_NO_MEMORY, "out of memory for the options");
    CLI_TRY(take_words(command, argc - 1, argv + 1, request));
    const char *config = cli_text(request, "config");
    if (config)
        CLI_TRY(cli_read_config(command, config, request));
    int count = request->operand_count;
    if (count < command->min_operands || count > command->max_operands)
        return cli_fail(ROWGEMM_BAD_INPUT, "too %s operands (%d); usage: rowgemm %s %s [options]",
                        count < command->min_operands ? "few" : "many", count, command->name,
                        command->operands);
    return ROWGEMM_OK;
}

void cli_request_release(cli_request *request) {
    for (int i = 0; i < request->operand_count; i++)
        free((void *)request->operands[i]);
    free((void *)request->operands);
    free((void *)request->command_line);
    json_decref(request->settings);
    rowgemm_options_destroy(request->options);
}
