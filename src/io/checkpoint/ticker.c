#include "io/checkpoint/ticker.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <time.h>

static bool stopped_meanwhile(rg_ticker *ticker) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    double later = (double)now.tv_nsec / 1e9 + fmin(ticker->seconds, 1e8);
    struct timespec deadline = {now.tv_sec + (time_t)later, (long)(fmod(later, 1) * 1e9)};
    while (sem_timedwait(&ticker->stop, &deadline) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

static void *keep_ticking(void *argument) {
    rg_ticker *ticker = argument;
    while (!stopped_meanwhile(ticker))
        ticker->tick(ticker->context);
    return NULL;
}

rg_status rg_ticker_start(rg_ticker *ticker, double seconds, void (*tick)(void *), void *context) {
    *ticker = (rg_ticker){.tick = tick, .context = context, .seconds = seconds};
    sem_init(&ticker->stop, 0, 0);
    int error = pthread_create(&ticker->thread, NULL, keep_ticking, ticker);
    ticker->running = !error;
    return error ? rg_fail(RG_IO_FAILED, "cannot start a thread: %s", strerror(error)) : RG_OK;
}

void rg_ticker_stop(rg_ticker *ticker) {
    if (!ticker->running)
        return;
    sem_post(&ticker->stop);
    pthread_join(ticker->thread, NULL);
    sem_destroy(&ticker->stop);
    ticker->running = false;
}
