/* The doctor's findings for machines that are described rather than present. */
#include "diagnostics/doctor/doctor.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

enum { HOSTS = 2, RANKS_A_HOST = 4, RANKS = HOSTS * RANKS_A_HOST, CORES_A_RANK = 4 };

static rg_rank_facts ranks[RANKS];
static rg_facts facts;
static char first_message[RG_MESSAGE_BYTES];

static void use_gpu(int rank, int gpu) {
    ranks[rank].device = gpu;
    (void)snprintf(ranks[rank].gpu_uuid, sizeof ranks[rank].gpu_uuid, "GPU-%d-%d", ranks[rank].node,
                   gpu);
}

/* Ranks alternate between the hosts, and each has its own GPU and cores. */
static int set_up_healthy_job(void **state) {
    (void)state;
    facts = (rg_facts){.ranks = RANKS, .per_rank = ranks};
    for (int rank = 0; rank < RANKS; rank++) {
        ranks[rank] =
            (rg_rank_facts){.node = rank % HOSTS,
                            .cores.words = {UINT64_C(15) << (rank / HOSTS * CORES_A_RANK)},
                            .host_cores = RANKS_A_HOST * CORES_A_RANK,
                            .threads = CORES_A_RANK,
                            .host_gpus = RANKS_A_HOST,
                            .visible_gpus = RANKS_A_HOST};
        (void)snprintf(ranks[rank].host, sizeof ranks[rank].host, "node%d", rank % HOSTS);
        use_gpu(rank, rank / HOSTS);
    }
    return 0;
}

/* Like "gpus-idle*2 one-core*1 ". */
static const char *findings(void) {
    static char text[256];
    json_t *list = rg_diagnose(&facts);
    text[0] = '\0';
    for (size_t i = 0, length = 0; i < json_array_size(list); i++) {
        const char *id = NULL, *message = NULL;
        int count = 0;
        assert_int_equal(json_unpack(json_array_get(list, i), "{ss si ss}", "id", &id, "count",
                                     &count, "message", &message),
                         0);
        length += (size_t)snprintf(text + length, sizeof text - length, "%s*%d ", id, count);
        if (i == 0)
            (void)snprintf(first_message, sizeof first_message, "%s", message);
    }
    json_decref(list);
    return text;
}

static void a_healthy_job_has_no_findings(void **state) {
    (void)state;
    assert_string_equal(findings(), "");
}

static void ranks_share_a_gpu_while_others_idle(void **state) {
    (void)state;
    for (int rank = 1; rank < RANKS; rank += HOSTS) {
        use_gpu(rank, 0);
        ranks[rank].visible_gpus = 1;
    }
    assert_string_equal(findings(), "gpus-shared-and-idle*1 ");
    assert_string_equal(first_message, "On node1, 4 ranks share 1 of the 4 GPUs.");
}

static void there_are_fewer_or_more_gpus_than_ranks(void **state) {
    (void)state;
    for (int rank = 0; rank < RANKS; rank++)
        ranks[rank].host_gpus = 8; /* the rest are another job's */
    assert_string_equal(findings(), "");
    for (int rank = 0; rank < RANKS; rank++)
        ranks[rank].visible_gpus = 8;
    assert_string_equal(findings(), "gpus-idle*2 ");
    for (int rank = 0; rank < RANKS; rank++) {
        ranks[rank].host_gpus = ranks[rank].visible_gpus = 2;
        use_gpu(rank, rank / HOSTS % 2);
    }
    assert_string_equal(findings(), "gpus-shared*2 ");
}

static void binding_hides_peers(void **state) {
    (void)state;
    for (int rank = 0; rank < RANKS; rank++) {
        ranks[rank].visible_gpus = 1;
        ranks[rank].device = 0;
    }
    assert_string_equal(findings(), "gpu-peers-hidden*2 ");
}

static void threads_crowd_on_cores(void **state) {
    (void)state;
    ranks[3].shares_cores = true;
    assert_string_equal(findings(), "cores-shared*1 ");
    ranks[3].cores.words[0] = 16;
    assert_string_equal(findings(), "one-core*1 ");
    assert_string_equal(first_message, "On node1, 4 threads are bound to one of the 16 cores.");
    for (int rank = 0; rank < RANKS; rank++) {
        ranks[rank].cores.words[0] = 1;
        ranks[rank].threads = 1;
    }
    assert_string_equal(findings(), "one-core*2 ");
}

static void the_job_falls_back_to_cpus(void **state) {
    (void)state;
    facts.fallback_reason = "this build has no CUDA";
    for (int rank = 0; rank < RANKS; rank++) {
        ranks[rank].device = -1;
        ranks[rank].visible_gpus = ranks[rank].host_gpus = 0;
    }
    assert_string_equal(findings(), "no-gpu*1 ");
    ranks[1].host_gpus = 4;
    assert_string_equal(findings(), "gpus-unused*1 ");
    assert_non_null(
        strstr(first_message, "node1, but the job runs on CPUs: this build has no CUDA"));
    for (int rank = 0; rank < RANKS; rank++)
        ranks[rank].threads = 1;
    assert_string_equal(findings(), "gpus-unused*1 cores-idle*2 ");
}

static void failed_trials_come_first(void **state) {
    (void)state;
    ranks[0].shares_cores = true;
    facts.transports[1] = (rg_trial){"nccl", RG_FAILS, .reason = "no route to \xff"};
    facts.transports[2] = (rg_trial){"mpi-cuda", RG_FAILS, .reason = "wrong data"};
    facts.write.outcome = RG_FAILS;
    assert_string_equal(findings(),
                        "transport-failed*1 transport-failed*1 write-failed*1 cores-shared*1 ");
    assert_string_equal(first_message, "The nccl transport fails: no route to ?.");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_healthy_job_has_no_findings, set_up_healthy_job),
        cmocka_unit_test_setup(ranks_share_a_gpu_while_others_idle, set_up_healthy_job),
        cmocka_unit_test_setup(there_are_fewer_or_more_gpus_than_ranks, set_up_healthy_job),
        cmocka_unit_test_setup(binding_hides_peers, set_up_healthy_job),
        cmocka_unit_test_setup(threads_crowd_on_cores, set_up_healthy_job),
        cmocka_unit_test_setup(the_job_falls_back_to_cpus, set_up_healthy_job),
        cmocka_unit_test_setup(failed_trials_come_first, set_up_healthy_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
