/* A thread that calls a function at intervals, whatever the rank is busy with. */
#ifndef RG_IO_CHECKPOINT_TICKER_H
#define RG_IO_CHECKPOINT_TICKER_H

#include "core/status.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

/* Starts zeroed. */
typedef struct rg_ticker {
    void (*tick)(void *context);
    void *context;
    double seconds;
    bool running;
    pthread_t thread;
    sem_t stop;
} rg_ticker;

rg_status rg_ticker_start(rg_ticker *ticker, double seconds, void (*tick)(void *), void *context);
/* Waits for a call in progress. The ticker need not be running. */
void rg_ticker_stop(rg_ticker *ticker);

#endif
