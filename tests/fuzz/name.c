/* libFuzzer target: any matrix name is refused or understood, and a generator that it describes
 * stays inside its matrix. */
#include "io/name.h"
#include "io/generate/generator.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_ROW = 512 };

static void require(bool holds) {
    if (!holds)
        abort();
}

static void check_row(const rg_generator *generator, int64_t row) {
    int64_t columns[LONGEST_ROW], length = generator->kind->length(generator, row);
    double values[LONGEST_ROW];
    require(length >= 0);
    if (length > LONGEST_ROW)
        return;
    generator->kind->fill(generator, row, length, columns, values);
    for (int64_t i = 0; i < length; i++)
        require(columns[i] >= 0 && columns[i] < generator->cols);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    rg_name name;
    rg_generator generator;
    if (text && rg_name_parse(text, &name) == RG_OK) {
        require(strncmp(text, name.file, strlen(name.file)) == 0);
        require(!name.path || name.path == text + strlen(name.file) + 1);
        /* No machine holds more entries than this, so they are refused before a row is made. */
        if (name.generator && rg_generator_parse(name.generator, &generator) == RG_OK &&
            generator.rows > 0 &&
            (double)generator.rows * generator.kind->mean_length(&generator) < 0x1p60) {
            check_row(&generator, 0);
            check_row(&generator, generator.rows / 2);
            check_row(&generator, generator.rows - 1);
        }
    }
    free(text);
    return 0;
}
