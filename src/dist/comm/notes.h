/* Notes: the few numbers that ranks send each other outside collectives. peers.h sends them.
 *
 * A rank that has given up never sends the notes that its peers are waiting for. But it soon waits
 * in an agreement, and there it answers each of theirs with an empty one, which is a refusal. */
#ifndef RG_DIST_COMM_NOTES_H
#define RG_DIST_COMM_NOTES_H

#include <mpi.h>
#include <stdint.h>

typedef enum rg_note_kind { RG_SWAPPED_NOTE, RG_ANNOUNCEMENT } rg_note_kind;

/* A rank may leave an agreement, and send notes, while another is still in it. It cannot get two
 * ahead, so the parity of the agreements so far keeps those notes from being answered too soon. */
static inline int rg_note_tag(rg_note_kind kind, unsigned agreements) {
    return 7200 + 2 * (int)kind + (int)(agreements % 2);
}

/* Refuses the swapped notes that have come, and puts each announcement in inbox[its sender], or
 * drops it if `inbox` is NULL. Returns MPI's error code. */
int rg_answer_notes(MPI_Comm comm, unsigned agreements, int64_t *inbox);

#endif
