/* The estimate, of matrices or of their names. */
#include "diagnostics/estimate/estimate.h"

#include "api/product.h"
#include "api/setup.h"
#include "api/shapes.h"
#include "core/memory.h"
#include "io/name.h"

#include <stdio.h>
#include <stdlib.h>

/* A generated matrix with no more entries than this is made, so that its figures are exact. */
enum { MOST_GENERATED_ENTRIES = 1 << 22 };

/* The handle of a matrix that is not made. It has only a name, a shape and a type. */
typedef struct stand_in {
    rowgemm_matrix handle;
    rg_storage storage;
} stand_in;

/* Each array has a place for the mask after the operands. */
typedef struct inputs {
    int count;
    rowgemm_matrix **handles;
    rg_generator *generators;
    stand_in *stand_ins; /* for the generators that have a kind */
    const rg_matrix **matrices;
    rg_aligned *aligned;
    bool prunes; /* rowgemm_estimate leaves those options unread */
} inputs;

static rg_question question_for(int count, const int *ranks, int ranks_per_host,
                                int64_t gpu_bytes) {
    /* The driver and a CUDA context take their part of a GPU before a job sees any. */
    int64_t free_bytes = gpu_bytes - rg_least(gpu_bytes / 16, INT64_C(1) << 30);
    return (rg_question){count, ranks, ranks_per_host, gpu_bytes,
                         .budget_bytes = rg_gpu_budget(free_bytes)};
}

/* Collective, and a call's first agreement. */
static rg_status agree_on(rowgemm_context *context, rg_status status,
                          const rowgemm_options *options, const rg_question *question) {
    rg_team *team = &context->team;
    int64_t sizes[] = {question->ranks_per_host, question->gpu_bytes};
    if (status == RG_OK)
        status = rg_check_question(question);
    if (status == RG_OK)
        rg_require_alike(team, RG_ARGUMENT_OPTIONS, question->ranks,
                         (size_t)question->count * sizeof(int));
    rg_require_alike(team, RG_ARGUMENT_OPTIONS, sizes, sizeof sizes);
    rg_require_same_options(team, options);
    RG_TRY(rg_agree(team, status));
    if (context->backend->on_device)
        return rg_fail(RG_UNSUPPORTED, "an estimate needs a context with the cpu backend");
    return status;
}

/* Generators have no names or orders to go by. */
static rg_status align(inputs *in, const rowgemm_options *options) {
    int count = in->count;
    rowgemm_matrix *mask = in->handles[count];
    rg_sides sides;
    for (int i = 0; i <= count; i++)
        if (in->generators[i].kind)
            return rg_check_shapes(count, in->handles, mask, rg_options_or_defaults(options));
    RG_TRY(rg_align_chain(count, in->handles, mask, options, in->aligned, &sides));
    if (mask)
        RG_TRY(rg_align(mask, "the mask", options, sides, &in->aligned[count]));
    for (int i = 0; i < count + (mask != NULL); i++)
        in->matrices[i] = in->aligned[i].matrix;
    return RG_OK;
}

static rg_status estimate(rowgemm_context *context, inputs *in, const rowgemm_options *options,
                          rg_question *question, char **json) {
    rg_chain_options how;
    rg_status status = RG_OK;
    rg_phase_begin(context, "estimate");
    for (int i = 0; i < in->count; i++)
        question->reordered |= rowgemm_matrix_is_reordered(in->handles[i], ROWGEMM_ROWS);
    RG_CHECK(align(in, options));
    RG_CHECK(rg_chain_options_for(context, in->matrices, in->count, rg_options_or_defaults(options),
                                  &how));
    how.finishing = in->prunes ? how.finishing : (rg_finishing){0};
    how.mask = in->matrices[in->count];
    status =
        rg_estimate(&context->team, in->matrices, in->generators, in->count, &how, question, json);
done:
    for (int i = 0; i <= in->count; i++)
        rg_aligned_release(&in->aligned[i]);
    rg_phase_end();
    return status;
}

rowgemm_status rowgemm_estimate(rowgemm_matrix *a, rowgemm_matrix *b,
                                const rowgemm_options *options, int ranks, int64_t gpu_bytes,
                                char **json) {
    inputs in = {2,    (rowgemm_matrix *[]){a, b, NULL}, (rg_generator[3]){{0}},
                 NULL, (const rg_matrix *[3]){0},        (rg_aligned[3]){{0}},
                 false};
    rowgemm_context *context = rg_context_of(2, in.handles, NULL);
    if (json)
        *json = NULL;
    if (!context)
        return rg_refuse_call(NULL, "every operand");
    RG_ENTER(context, json ? NULL : "the place for the text");
    rg_question question = question_for(1, &ranks, 1, gpu_bytes);
    rg_status status = agree_on(context, rg_list_operands(context, 2, in.handles, in.matrices),
                                options, &question);
    if (status == RG_OK)
        status = estimate(context, &in, options, &question, json);
    return rg_text_outcome(context, status, json);
}

static rg_status open_inputs(rowgemm_context *context, const char *const names[], const char *mask,
                             inputs *in) {
    static const char what[] = "operands";
    int64_t places = (int64_t)in->count + 1;
    if (in->count < 2)
        return rg_fail(RG_BAD_INPUT, "a product needs at least two operands");
    for (int i = 0; i < in->count; i++) {
        if (!names || !names[i])
            return rg_fail(RG_BAD_INPUT, "operand %d is NULL", i + 1);
        rg_require_same_name(context, names[i]);
    }
    rg_require_same_name(context, mask);
    RG_TRY(rg_host_alloc_zeroed(places, sizeof(void *), &in->handles, what));
    RG_TRY(rg_host_alloc_zeroed(places, sizeof *in->generators, &in->generators, what));
    RG_TRY(rg_host_alloc_zeroed(places, sizeof *in->stand_ins, &in->stand_ins, what));
    RG_TRY(rg_host_alloc_zeroed(places, sizeof(void *), &in->matrices, what));
    return rg_host_alloc_zeroed(places, sizeof *in->aligned, &in->aligned, what);
}

/* A name with a mistake is left for the reader to refuse. */
static bool is_large_generator(const char *text, rg_generator *generator) {
    rg_name name;
    return rg_name_parse(text, &name) == RG_OK && name.generator &&
           rg_generator_parse(name.generator, generator) == RG_OK &&
           (double)generator->rows * (generator->kind->mean_length(generator) + 1) >
               MOST_GENERATED_ENTRIES;
}

static rowgemm_status take_name(rowgemm_context *context, const char *const names[],
                                const char *name, int place, inputs *in) {
    for (int i = 0; i < place; i++)
        if (strcmp(names[i], name) == 0) {
            in->handles[place] = in->handles[i];
            in->generators[place] = in->generators[i];
            in->matrices[place] = in->matrices[i];
            return ROWGEMM_OK;
        }
    rg_generator generator;
    if (is_large_generator(name, &generator)) {
        in->generators[place] = generator;
        stand_in *made = &in->stand_ins[place];
        made->storage.matrix = (rg_matrix){generator.rows, generator.cols, .type = RG_F64};
        made->handle.storage = &made->storage;
        (void)snprintf(made->handle.name, sizeof made->handle.name, "%s", name);
        in->handles[place] = &made->handle;
        in->matrices[place] = &made->storage.matrix;
        return ROWGEMM_OK;
    }
    rowgemm_status outcome = rowgemm_matrix_read(context, name, &in->handles[place]);
    if (in->handles[place])
        in->matrices[place] = &in->handles[place]->storage->matrix;
    return outcome;
}

static void close_inputs(inputs *in) {
    for (int i = 0; in->handles && in->generators && i <= in->count; i++) {
        for (int later = i + 1; later <= in->count; later++)
            in->handles[later] = in->handles[later] == in->handles[i] ? NULL : in->handles[later];
        if (in->handles[i] && !in->generators[i].kind)
            rowgemm_matrix_destroy(in->handles[i]);
    }
    free((void *)in->handles);
    free(in->generators);
    free(in->stand_ins);
    free((void *)in->matrices);
    free(in->aligned);
}

static rg_status take_machine(const rowgemm_question *asked, rg_machine *machine,
                              rg_question *question) {
    if (!asked->machine)
        return RG_OK;
    if (rg_machine_parse(asked->machine, machine) != RG_OK)
        return rg_fail(RG_BAD_INPUT, "%.900s: %s",
                       asked->machine_name ? asked->machine_name : "the machine", rg_message());
    question->machine = machine;
    if (asked->ranks_per_host == 0)
        question->ranks_per_host = (int)machine->figures[RG_RANKS_PER_HOST];
    return RG_OK;
}

rowgemm_status rowgemm_estimate_chain(rowgemm_context *context, int count,
                                      const char *const names[], const char *mask,
                                      const rowgemm_options *options,
                                      const rowgemm_question *question, char **json) {
    if (json)
        *json = NULL;
    RG_ENTER(context, !json ? "the place for the text" : !question ? "the question" : NULL);
    inputs in = {.count = count, .prunes = true};
    rg_machine machine;
    rg_question job =
        question_for(question->count, question->ranks,
                     question->ranks_per_host ? question->ranks_per_host : 1, question->gpu_bytes);
    rg_status status = open_inputs(context, names, mask, &in);
    if (status == RG_OK)
        status = take_machine(question, &machine, &job);
    if (status == RG_OK && !mask && rg_options_or_defaults(options)->complement)
        status = rg_fail(RG_BAD_INPUT, "complement needs a mask");
    rowgemm_status outcome = rg_outcome(context, agree_on(context, status, options, &job));
    bool opened = in.handles && in.generators && in.stand_ins && in.matrices && in.aligned;
    for (int i = 0; opened && i < count + (mask != NULL) && outcome == ROWGEMM_OK; i++)
        outcome = take_name(context, names, i < count ? names[i] : mask, i, &in);
    if (opened && outcome == ROWGEMM_OK)
        outcome = rg_text_outcome(context, estimate(context, &in, options, &job, json), json);
    close_inputs(&in);
    return outcome;
}
