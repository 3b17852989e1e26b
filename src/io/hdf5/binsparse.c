/* Describes a Binsparse matrix. */
#include "io/hdf5/layout.h"

#include "io/hdf5/storage.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct format {
    const char *name;
    rg_storage_form storage;
    bool by_column, listed, vector;
} format;

static const format formats[] = {
    {"CSR", .storage = RG_COMPRESSED},
    {"CSC", RG_COMPRESSED, .by_column = true},
    {"DCSR", RG_COMPRESSED, .listed = true},
    {"DCSC", RG_COMPRESSED, .by_column = true, .listed = true},
    {"COO", .storage = RG_COORDINATES},
    {"COOR", .storage = RG_COORDINATES},
    {"COOC", RG_COORDINATES, .by_column = true},
    {"DMAT", .storage = RG_DENSE},
    {"DMATR", .storage = RG_DENSE},
    {"DMATC", RG_DENSE, .by_column = true},
    {"CVEC", RG_COORDINATES, .vector = true},
    {"DVEC", RG_DENSE, .vector = true},
    {0},
};

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool take_size(const json_t *number, int64_t *size) {
    *size = json_integer_value(number);
    return json_is_integer(number) && *size >= 0;
}

static rg_status read_sizes(const json_t *descriptor, bool vector, rg_stored_matrix *layout) {
    const json_t *shape = json_object_get(descriptor, "shape");
    layout->shape.cols = 1;
    if (json_array_size(shape) != (vector ? 1 : 2) ||
        !take_size(json_array_get(shape, 0), &layout->shape.rows) ||
        (!vector && !take_size(json_array_get(shape, 1), &layout->shape.cols)))
        return rg_fail(RG_BAD_INPUT, "the Binsparse \"shape\" must be %s from 0 to 2^63 - 1",
                       vector ? "one whole number" : "two whole numbers");
    const json_t *stored = json_object_get(descriptor, "number_of_stored_values");
    if (stored && !take_size(stored, &layout->stored))
        return rg_fail(RG_BAD_INPUT, "\"number_of_stored_values\" must be a whole number");
    return RG_OK;
}

static rg_status read_structure(const json_t *descriptor, rg_stored_matrix *layout) {
    static const char *const names[] = {
        [RG_SYMMETRIC] = "symmetric", [RG_SKEW] = "skew_symmetric", [RG_HERMITIAN] = "hermitian"};
    const json_t *given = json_object_get(descriptor, "structure");
    const char *structure = text_of(descriptor, "structure");
    if (!given || json_is_null(given) || strcmp(structure, "general") == 0)
        return RG_OK;
    if (layout->storage == RG_DENSE)
        return rg_fail(RG_BAD_INPUT, "a dense matrix cannot have a \"structure\"");
    for (rg_symmetry symmetry = RG_SYMMETRIC; symmetry <= RG_HERMITIAN; symmetry++) {
        size_t length = strlen(names[symmetry]);
        layout->shape.symmetry = symmetry;
        if (strncmp(structure, names[symmetry], length) == 0 &&
            (!strcmp(structure + length, "_lower") || !strcmp(structure + length, "_upper")))
            return RG_OK;
    }
    return rg_fail(RG_BAD_INPUT,
                   "unknown Binsparse structure \"%.40s\"; expected symmetric, skew_symmetric or "
                   "hermitian, with _lower or _upper",
                   structure);
}

static bool take_prefix(const char **text, const char *prefix) {
    bool found = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += found ? strlen(prefix) : 0;
    return found;
}

static rg_status open_values(hid_t group, const json_t *descriptor, rg_stored_matrix *layout) {
    const char *declared = text_of(json_object_get(descriptor, "data_types"), "values");
    const char *type = declared;
    RG_TRY(rg_h5_array_open(group, "values", &layout->values));
    layout->pattern = !*declared && !layout->values.dataset && layout->storage != RG_DENSE;
    layout->iso = take_prefix(&type, "iso[");
    layout->interleaved = take_prefix(&type, "complex[");
    layout->boolean = take_prefix(&type, "bint8");
    bool real = take_prefix(&type, "float"), is_unsigned = take_prefix(&type, "uint");
    if (*declared && !layout->boolean && !real && !is_unsigned && !take_prefix(&type, "int"))
        return rg_fail(RG_BAD_INPUT, "unknown Binsparse value type \"%.40s\"", declared);
    if (layout->values.length > 0)
        return RG_OK;
    /* With nothing stored, the declaration is all there is. */
    layout->values.type = real ? (strncmp(type, "32", 2) == 0 ? RG_F32 : RG_F64)
                          : is_unsigned && strncmp(type, "64", 2) == 0 ? RG_U64
                                                                       : RG_I64;
    return RG_OK;
}

static rg_status check_fill(hid_t group) {
    rg_array fill;
    double items[4] = {0};
    rg_status status = rg_h5_array_open(group, "fill_value", &fill);
    if (status == RG_OK)
        status = rg_h5_check_storage(fill.dataset, fill.name, 0, NULL);
    bool zero = fill.length == 0 || (fill.length <= 2 && fill.type != RG_TYPE_COUNT);
    if (status == RG_OK && zero)
        status = rg_array_items(&fill, 0, fill.length, items);
    for (int64_t i = 0; zero && i < fill.length; i++)
        zero = rg_value_is_zero(fill.type, (char *)items + i * rg_type_bytes(fill.type));
    rg_h5_array_close(&fill);
    if (status == RG_OK && !zero)
        return rg_fail(RG_BAD_INPUT, "fill_value is not zero, and entries that are not stored "
                                     "can only be zero here");
    return status;
}

static rg_status describe(hid_t group, const json_t *descriptor, rg_stored_matrix *layout) {
    const char *version = text_of(descriptor, "version"), *name = text_of(descriptor, "format");
    if (*version && strcmp(version, "0.1") != 0 && strncmp(version, "0.1.", 4) != 0)
        return rg_fail(RG_BAD_INPUT, "Binsparse version \"%.20s\" is not supported; 0.1 is",
                       version);
    const format *found = formats;
    while (found->name && strcmp(found->name, name) != 0)
        found++;
    if (!found->name)
        return rg_fail(RG_BAD_INPUT,
                       "the Binsparse format \"%.20s\" is not supported; save the matrix as CSR, "
                       "CSC, DCSR, DCSC, COO, COOC, DMATR or DMATC",
                       name);
    (void)snprintf(layout->format, sizeof layout->format, "Binsparse %s", found->name);
    layout->storage = found->storage;
    layout->by_column = found->by_column;
    layout->listed = found->listed;
    layout->vector = found->vector;
    RG_TRY(read_sizes(descriptor, found->vector, layout));
    RG_TRY(read_structure(descriptor, layout));
    RG_TRY(open_values(group, descriptor, layout));
    if (found->storage == RG_DENSE)
        return RG_OK;
    if (found->listed || found->storage == RG_COORDINATES)
        RG_TRY(rg_h5_indices_open(group, "indices_0", &layout->majors));
    if (found->storage == RG_COMPRESSED)
        RG_TRY(rg_h5_indices_open(group, "pointers_to_1", &layout->pointers));
    if (!found->vector)
        RG_TRY(rg_h5_indices_open(group, "indices_1", &layout->minors));
    return json_is_false(json_object_get(descriptor, "fill")) ? RG_OK : check_fill(group);
}

rg_status rg_binsparse_describe(hid_t group, rg_stored_matrix *layout) {
    char *text = NULL;
    rg_status status = rg_h5_text(group, "binsparse", &text);
    json_error_t error = {.text = "it is not a string"};
    json_t *root = status == RG_OK && text ? json_loads(text, 0, &error) : NULL;
    free(text);
    if (status == RG_OK && !root)
        return rg_fail(RG_BAD_INPUT, "the attribute \"binsparse\" is not JSON: %s", error.text);
    const json_t *wrapped = json_object_get(root, "binsparse");
    if (status == RG_OK)
        status = describe(group, wrapped ? wrapped : root, layout);
    json_decref(root);
    return status;
}
