/* Which format the name of an output asks for. */
#ifndef RG_IO_ENDING_H
#define RG_IO_ENDING_H

#include "io/output/encoder.h"

/* Local. Sets the format, its encoder and the compression from writer->name, unless a format was
 * `asked` for. Refuses or warns of an ending that would mislead the next program. */
rg_status rg_choose_format(rg_format asked, rg_writer *writer);

#endif
