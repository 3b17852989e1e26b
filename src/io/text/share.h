/* How the ranks and their threads share the lines of a text. Rank 0 reads the header. The ranks
 * share the rest of a plain file by byte range, and rank 0 reads what cannot be entered midway. */
#ifndef RG_IO_TEXT_SHARE_H
#define RG_IO_TEXT_SHARE_H

#include "io/text/input.h"
#include "io/watch.h"

/* One thread's part of a buffer. */
typedef struct rg_text_piece {
    rg_lines lines;
    rg_status status;
    char cause[512];
} rg_text_piece;

typedef struct rg_text_share {
    rg_team *team;
    int threads;
    const char *file;
    rg_watch *watch;
    rg_text_input input;
    rg_lines lines; /* not parsed yet; `passed` counts from `begin` */
    int64_t begin;  /* of this rank's byte range; 0 on rank 0, which reads the header too */
    bool divided;   /* each rank has a range */
    rg_text_piece *pieces;
} rg_text_share;

/* Local. Rank 0 opens the text, and gets its first lines. Close the share whatever the status. */
rg_status rg_text_share_open(rg_team *team, const char *file, const char *member, int threads,
                             rg_watch *watch, rg_text_share *share);
/* Local, and may be called again. */
void rg_text_share_close(rg_text_share *share);

/* Local. Gets more lines if there are none, unless the input is finished. */
rg_status rg_text_share_refill(rg_text_share *share);

/* Collective, once rank 0 has passed the header. Gives each rank its lines. */
rg_status rg_text_share_divide(rg_text_share *share);

/* Parses all the lines. On failure it leaves `passed` at the lines before the bad one, and gives
 * the cause alone as the message. `piece` is below the share's threads. */
typedef rg_status rg_line_parser(void *context, int piece, rg_lines *lines);

/* Local. Has the threads parse the next buffer, if there is one, in pieces that are in the file's
 * order. The text stays in memory until the next call. */
rg_status rg_text_share_parse(rg_text_share *share, rg_line_parser *parse, void *context);

/* Local. Puts the number of the share's next line before `cause`. */
rg_status rg_text_fail_at_line(rg_text_share *share, rg_status status, const char *cause);

/* Local, if divided. Counts the lines of this rank's range that have data, and rewinds. */
rg_status rg_text_share_count(rg_text_share *share, int64_t *count);

/* Collective. Closes the share and finishes the watch. */
rg_status rg_text_share_finish(rg_text_share *share, rg_status status);

#endif
