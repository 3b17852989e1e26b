#include "dist/comm/notes.h"

#include <stdlib.h>

/* The sender posted its receive before its note, so neither call waits for long. */
static int refuse(MPI_Comm comm, const MPI_Status *note) {
    int count = 0;
    MPI_Get_count(note, MPI_INT64_T, &count);
    int64_t *words = malloc((size_t)count * sizeof *words);
    if (!words)
        return MPI_ERR_NO_MEM;
    int peer = note->MPI_SOURCE, tag = note->MPI_TAG;
    int error = MPI_Recv(words, count, MPI_INT64_T, peer, tag, comm, MPI_STATUS_IGNORE);
    free(words);
    return error == MPI_SUCCESS ? MPI_Send(NULL, 0, MPI_INT64_T, peer, tag, comm) : error;
}

static int take(MPI_Comm comm, const MPI_Status *note, int64_t *inbox) {
    int64_t dropped = 0;
    return MPI_Recv(inbox ? &inbox[note->MPI_SOURCE] : &dropped, 1, MPI_INT64_T, note->MPI_SOURCE,
                    note->MPI_TAG, comm, MPI_STATUS_IGNORE);
}

int rg_answer_notes(MPI_Comm comm, unsigned agreements, int64_t *inbox) {
    int error = MPI_SUCCESS;
    for (rg_note_kind kind = RG_SWAPPED_NOTE; kind <= RG_ANNOUNCEMENT; kind++) {
        for (int found = 1; found && error == MPI_SUCCESS;) {
            MPI_Status note;
            error = MPI_Iprobe(MPI_ANY_SOURCE, rg_note_tag(kind, agreements), comm, &found, &note);
            if (error == MPI_SUCCESS && found)
                error = kind == RG_SWAPPED_NOTE ? refuse(comm, &note) : take(comm, &note, inbox);
        }
    }
    return error;
}
