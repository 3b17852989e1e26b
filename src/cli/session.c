#include "cli/session.h"

#include "cli/progress.h"
#include "cli/ranks.h"

#include <signal.h>
#include <stdlib.h>
#include <sysexits.h>
#include <unistd.h>

/* Ranks notice an interruption between steps. A step that takes longer than this is cut short.
 * Saving a checkpoint may take most of the 30 seconds that Slurm leaves after SIGTERM. */
enum { GRACE_SECONDS = 5, SAVING_SECONDS = 25 };

static rowgemm_context *_Atomic session;
static volatile sig_atomic_t signalled, resumable;
static struct sigaction before_crash[NSIG];
static json_t *warnings;

int cli_interrupted_status(void) {
    return resumable ? EX_TEMPFAIL : 1;
}

static void leave(int signal_number) {
    (void)signal_number;
    rowgemm_interrupt(session);
    static const char message[] = "rowgemm: error: interrupted by a signal\n";
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    _exit(cli_interrupted_status());
}

static void interrupt(int signal_number) {
    (void)signal_number;
    rowgemm_interrupt(session);
    if (!signalled)
        (void)alarm(resumable ? SAVING_SECONDS : GRACE_SECONDS);
    signalled = 1;
}

/* Removes the unfinished output, and lets the signal do what it would have done. */
static void crash(int signal_number, siginfo_t *cause, void *unused) {
    (void)unused;
    rowgemm_interrupt(session);
    (void)sigaction(signal_number, &before_crash[signal_number], NULL);
    /* A bad access happens again on return, which keeps its address for the next handler. */
    if (cause->si_code <= 0 || signal_number == SIGTRAP || signal_number == SIGSYS)
        (void)raise(signal_number);
}

/* A signal that MPI or a profiler already handles does not end the job, and stays theirs. */
static void interrupt_if_fatal(int signal_number) {
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
    struct sigaction before;
    if (sigaction(signal_number, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        (void)sigaction(signal_number, &action, NULL);
}

static void handle(int signal_number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    struct sigaction before;
    /* nohup and background jobs start with some signals ignored, and mean it. */
    if (sigaction(signal_number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        (void)sigaction(signal_number, &action, NULL);
}

void cli_catch_signals(void) {
    handle(SIGALRM, leave);
    handle(SIGTERM, interrupt);
    handle(SIGINT, interrupt);
    handle(SIGHUP, interrupt);
    static const int others[] = {SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU,  SIGVTALRM,
                                 SIGPROF, SIGIO,   SIGPWR,  SIGSTKFLT};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        interrupt_if_fatal(others[i]);
    for (int real_time = SIGRTMIN; real_time <= SIGRTMAX; real_time++)
        interrupt_if_fatal(real_time);
    static const int crashes[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    struct sigaction action = {.sa_sigaction = crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++)
        (void)sigaction(crashes[i], &action, &before_crash[crashes[i]]);
    /* So that a write past the file size limit, or to a closed pipe, fails with a cause. */
    handle(SIGXFSZ, SIG_IGN);
    handle(SIGPIPE, SIG_IGN);
}

rowgemm_status cli_check_checkpoint(const cli_request *request, int runs) {
    if (!cli_text(request, "checkpoint"))
        return cli_text(request, "checkpoint-every")
                   ? cli_fail(ROWGEMM_BAD_INPUT, "--checkpoint-every needs --checkpoint")
                   : ROWGEMM_OK;
    if (!cli_text(request, "output"))
        return cli_fail(ROWGEMM_BAD_INPUT, "--checkpoint needs --output");
    if (runs > 1)
        return cli_fail(ROWGEMM_BAD_INPUT,
                        "--repeat times whole runs, so it takes no --checkpoint");
    resumable = 1;
    /* Even if MPI handles it, as MPICH does. */
    (void)sigaction(SIGUSR1, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART},
                    NULL);
    return ROWGEMM_OK;
}

rowgemm_status cli_set_provenance(const cli_request *request, int inputs) {
    const char *mask = cli_text(request, "mask");
    json_t *provenance =
        json_pack("{so so so*}", "command", cli_json_text(request->command_line), "operands",
                  cli_operand_names(request, inputs), "mask", mask ? cli_json_text(mask) : NULL);
    char *text = json_dumps(provenance, 0);
    rowgemm_status status = rowgemm_options_set(request->options, "provenance", text);
    free(text);
    json_decref(provenance);
    return cli_agree(status);
}

static void warn(void *unused, const char *message) {
    (void)unused;
    json_t *text = cli_json_text(message);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_equal(json_array_get(warnings, i), text)) {
            json_decref(text);
            return;
        }
    (void)json_array_append_new(warnings, text);
    cli_progress_clear();
    (void)fprintf(stderr, "rowgemm: warning: %s\n", message);
}

json_t *cli_warnings(void) {
    return json_copy(warnings);
}

static void announce_fallback(const rowgemm_context *context) {
    static bool announced;
    const rowgemm_setup *setup = rowgemm_context_setup(context);
    if (setup->rank == 0 && setup->fallback_reason && !announced) {
        cli_progress_clear();
        (void)fprintf(stderr, "rowgemm: using the CPU: %s\n", setup->fallback_reason);
        announced = true;
    }
}

rowgemm_status cli_begin(const cli_request *request, rowgemm_context **context) {
    CLI_TRY(rowgemm_context_begin(MPI_COMM_WORLD, NULL, request->options, context));
    session = *context;
    if (signalled)
        rowgemm_interrupt(*context);
    if (request->rank != 0)
        return ROWGEMM_OK;
    announce_fallback(*context);
    warnings = json_array();
    rowgemm_context_set_warning(*context, warn, NULL);
    if (!cli_switch(request, "quiet"))
        cli_progress_start(*context);
    return ROWGEMM_OK;
}

rowgemm_status cli_finish(rowgemm_context *context) {
    CLI_TRY(rowgemm_context_finish(context));
    announce_fallback(context);
    return ROWGEMM_OK;
}

rowgemm_status cli_open(const cli_request *request, rowgemm_context **context) {
    CLI_TRY(cli_begin(request, context));
    return cli_finish(*context);
}

rowgemm_status cli_open_cpu(const cli_request *request, rowgemm_context **context) {
    CLI_TRY(cli_agree(rowgemm_options_set(request->options, "backend", "cpu")));
    return cli_open(request, context);
}

void cli_close(void) {
    rowgemm_context *context = session;
    session = NULL;
    rowgemm_context_destroy(context);
    json_decref(warnings);
}
