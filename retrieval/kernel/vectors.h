// The vectors of a few documents, read in place from the flat FAISS indexes of several segments.

typedef struct {
    // Rows of floats or of packed bits, with the ascending doc id of each. Only passages repeat one.
    Bytes codes;
    Ints docs;
    Set live;
    Int has_passages;
} Table;

enum { LANES = 16 };

// The lanes are summed in one order on every processor, so a row scores the same whatever it is scored with.
INLINE float dot(const float *one, const float *other, Int width) {
    float sums[LANES] = {0};
    Int at = 0;
    for (; at + LANES <= width; at += LANES)
        for (Int lane = 0; lane < LANES; lane++) sums[lane] += one[at + lane] * other[at + lane];
    for (Int lane = 0; at + lane < width; lane++) sums[lane] += one[at + lane] * other[at + lane];
    for (Int half = LANES / 2; half; half /= 2)
        for (Int lane = 0; lane < half; lane++) sums[lane] += sums[lane + half];
    return sums[0];
}

static double agreement(const uint8_t *one, const uint8_t *other, Int bytes) {
    Int differing = 0;
    for (Int at = 0; at < bytes; at++) differing += size_of(one[at] ^ other[at]);
    return 1 - differing / (4.0 * bytes);
}

// Runs its body for each `row` that a `table` has for the living document `docs[at]`.
#define EACH_ROW(tables, table_count)                                                                                 \
    for (const Table *table = (tables); table < (tables) + (table_count); table++)                                     \
        for (Int at = 0; table->docs.count && at < count; at++)                                                       \
            if (docs[at] >= table->docs.at[0] && docs[at] <= table->docs.at[table->docs.count - 1] &&                  \
                docs[at] < 64 * table->live.count && holds(table->live.at, docs[at]))                                  \
                for (Int row = first_row(table->docs, docs[at], !table->has_passages);                                \
                     row < table->docs.count && table->docs.at[row] == docs[at]; row++)

static int have_rows_of(const Table *tables, Int count, Int bytes) {
    for (const Table *table = tables; table < tables + count; table++)
        if (table->codes.count != table->docs.count * bytes) return 0;
    return 1;
}

// Write each document's best cosine with a vector of so many bytes, or NaN if it has no row.
EXPORT Int best_cosines(const Table *tables, Int table_count, const uint8_t *vector, Int bytes, Int is_binary,
                        const Int *docs, Int count, double *best, Int room) {
    if (room < count || !have_rows_of(tables, table_count, bytes)) return MISFIT;
    for (Int at = 0; at < count; at++) best[at] = __builtin_nan("");
    EACH_ROW(tables, table_count)
        for (Int byte = 0; count < 256 && byte < bytes; byte += 64) __builtin_prefetch(table->codes.at + row * bytes + byte);
    EACH_ROW(tables, table_count) {
        const uint8_t *code = table->codes.at + row * bytes;
        double own = is_binary ? agreement(code, vector, bytes) : dot((const float *)code, (const float *)vector, bytes / 4);
        if (!(own <= best[at])) best[at] = own;
    }
    return 0;
}

// Copy each document's row of so many bytes. That of a document without one is left as it is.
EXPORT Int copy_codes(const Table *tables, Int table_count, Int bytes, const Int *docs, Int count, uint8_t *found, Int room) {
    if (room < count * bytes || !have_rows_of(tables, table_count, bytes)) return MISFIT;
    EACH_ROW(tables, table_count) __builtin_memcpy(found + at * bytes, table->codes.at + row * bytes, bytes);
    return 0;
}
