// Where some terms stand in a few documents.

// Return the first place from `low` on whose number is at least `wanted`. It is usually close by.
INLINE Int gallop(const uint32_t *numbers, Int low, Int end, uint32_t wanted) {
    Int step = 1;
    while (low + step <= end && numbers[low + step - 1] < wanted) low += step, step *= 2;
    for (Int high = fewer(low + step - 1, end); low < high;) {
        Int middle = (low + high) / 2;
        if (numbers[middle] < wanted) low = middle + 1;
        else high = middle;
    }
    return low;
}

static Int row_of(const Segment *segment, Int doc) {
    const Int *docs = segment->docs.at, count = segment->docs.count;
    // Until documents are deleted, a row is a doc id less the first.
    Int low = 0, high = fewer(doc - segment->first_doc + 1, count);
    if (high > 0 && docs[high - 1] == doc) return high - 1;
    while (low < high) {
        Int middle = (low + high) / 2;
        if (docs[middle] < doc) low = middle + 1;
        else high = middle;
    }
    return low < count && docs[low] == doc ? low : -1;
}

enum { TERM_BITS = 12, PLACE_BITS = 28 };

// An occurrence is one number, which sorts by document, then by place, then by term.
INLINE uint64_t occurrence(Int document, Int place, Int term) {
    return ((uint64_t)document << PLACE_BITS | fewer(place, (1 << PLACE_BITS) - 1)) << TERM_BITS | term;
}

// `docs` ascend, and `bounds` is scratch space of twice as many numbers. Write each document's shape, and as many
// occurrences as there is room for, in no order. Return how many there are.
EXPORT Int find_occurrences(const Terms *terms, const uint8_t *listed, Int length, const Int *docs, Int count,
                            uint32_t *bounds, Int bounds_count, float *shapes, Int shape_count, uint64_t *found, Int room) {
    if ((length && !ends_a_line(listed, length)) || !fits(terms, INT64_MAX)) return MISFIT;
    if (bounds_count < 2 * count || shape_count < SHAPE * count) return MISFIT;
    Int total = 0;
    for (const Part *part = terms->at; part < terms->at + terms->count; part++) {
        const Segment *segment = part->segment;
        Int first = count, past = 0, term = 0;
        for (Int at = 0; at < count; at++) {
            Int is_inside = docs[at] >= segment->first_doc && docs[at] < segment->doc_limit && part->live.at[docs[at]];
            Int row = is_inside ? row_of(segment, docs[at]) : -1;
            bounds[2 * at] = row < 0 ? 0 : segment->row_starts.at[row];
            bounds[2 * at + 1] = row < 0 ? 0 : segment->row_starts.at[row + 1];
            if (row < 0) continue;
            __builtin_memcpy(shapes + SHAPE * at, segment->shapes.at + SHAPE * row, SHAPE * sizeof(float));
            first = fewer(first, at), past = at + 1;
        }
        for (const uint8_t *line = listed, *stop; first < past && line < listed + length; line = stop + 1, term++) {
            Int number = find(&segment->terms, line, (stop = line_end(line)) - line);
            if (term >> TERM_BITS) return MISFIT;
            if (number >= 0) EACH_IN(segment->term_form_starts, entry) {
                const uint32_t *positions = segment->positions.at;
                const Int *starts = segment->position_starts.at + segment->term_forms.at[entry];
                for (Int at = first, next = starts[0]; at < past && next < starts[1]; at++) {
                    if (positions[next] >= bounds[2 * at + 1]) continue;
                    for (next = gallop(positions, next, starts[1], bounds[2 * at]);
                         next < starts[1] && positions[next] < bounds[2 * at + 1]; next++, total++)
                        if (total < room) found[total] = occurrence(at, positions[next] - bounds[2 * at], term);
                }
            }
        }
    }
    return total;
}
