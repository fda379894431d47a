// Where the forms of a segment stand.
//
// Only the low 16 bits of a position are kept in order. A rare form has the high bits beside them. A common form has a
// table of where each run of equal high bits starts, which is smaller and also leads straight to a document.

#define EACH_IN(starts, place) for (Int place = (starts).at[number], end = (starts).at[number + 1]; place < end; place++)

INLINE Int runs_below(Int position_limit) { return (position_limit >> 16) + 1; }
INLINE int is_common_form(Int positions, Int runs) { return positions > 2 * (runs + 1); }

typedef struct {
    const uint16_t *lows, *highs;
    const uint32_t *runs;
    Int count, at, run;
} Walk;

INLINE Walk walk_of(const Segment *segment, Int form) {
    Int first = segment->low_starts.at[form], count = segment->position_starts.at[form + 1] - segment->position_starts.at[form];
    Int high = segment->high_starts.at[form], runs = runs_below(STRIDE * segment->passage_of.count);
    return is_common_form(count, runs) ? (Walk){segment->lows.at + first, NULL, segment->runs.at + high, count, 0, 0}
                                       : (Walk){segment->lows.at + first, segment->highs.at + high, NULL, count, 0, 0};
}

// The walk must not be at its end.
INLINE uint32_t position_at(Walk *walk) {
    if (!walk->runs) return (uint32_t)walk->highs[walk->at] << 16 | walk->lows[walk->at];
    while (walk->runs[walk->run + 1] <= walk->at) walk->run++;
    return (uint32_t)walk->run << 16 | walk->lows[walk->at];
}

// Return where a position would be if those of its run were evenly spread.
INLINE Int likely_place(const Walk *walk, uint32_t position) {
    const uint32_t *run = walk->runs + (position >> 16);
    return run[0] + ((Int)(run[1] - run[0]) * (position & 0xFFFF) >> 16);
}

// Go on to the first position that is at least `wanted`.
INLINE void walk_to(Walk *walk, uint32_t wanted) {
    if (!walk->runs) {
        while (walk->at < walk->count && position_at(walk) < wanted) walk->at++;
        return;
    }
    const uint16_t *lows = walk->lows, own = wanted;
    Int first = walk->runs[walk->run = wanted >> 16], end = walk->runs[walk->run + 1];
    Int low = likely_place(walk, wanted), high = low;
    for (Int step = 4; low > first && lows[low - 1] >= own; step *= 2) high = low - 1, low = more(low - step, first);
    for (Int step = 4; high < end && lows[high] < own; step *= 2) low = high + 1, high = fewer(high + step, end);
    while (low < high) {
        Int middle = (low + high) / 2;
        if (lows[middle] < own) low = middle + 1;
        else high = middle;
    }
    walk->at = low;
}

// Write the positions of some forms, one form after another. Return how many there are.
EXPORT Int read_positions(const Segment *segment, const Int *forms, Int count, uint32_t *restrict found, Int room) {
    Int total = 0;
    for (Int place = 0; place < count; place++) {
        if (forms[place] < 0 || forms[place] >= segment->form_terms.count) return MISFIT;
        const Walk walk = walk_of(segment, forms[place]);
        if (total + walk.count > room) return MISFIT;
        for (Int at = 0; !walk.runs && at < walk.count; at++) found[total + at] = (uint32_t)walk.highs[at] << 16 | walk.lows[at];
        for (uint32_t run = 0; walk.runs && walk.runs[run] < walk.count; run++)
            for (Int at = walk.runs[run], end = walk.runs[run + 1]; at < end; at++) found[total + at] = run << 16 | walk.lows[at];
        total += walk.count;
    }
    return total;
}

// Return the first of some ascending doc ids that is at least `doc`.
static Int first_row(Ints docs, Int doc, int are_distinct) {
    Int low = 0, high = docs.count;
    // Until documents are deleted, a row is a doc id less the first.
    if (are_distinct && high && doc >= docs.at[0] && doc <= docs.at[high - 1])
        low = more(high - 1 - (docs.at[high - 1] - doc), 0), high = fewer(doc - docs.at[0], high);
    while (low < high) {
        Int middle = (low + high) / 2;
        if (docs.at[middle] < doc) low = middle + 1;
        else high = middle;
    }
    return low;
}

enum { TERM_BITS = 12, PLACE_BITS = 28 };

// An occurrence is one number, which sorts by document, then by place, then by term.
INLINE uint64_t occurrence(Int document, Int place, Int term) {
    return ((uint64_t)document << PLACE_BITS | fewer(place, (1 << PLACE_BITS) - 1)) << TERM_BITS | term;
}

// A document that is asked about: its place in the list, and the positions that it takes.
typedef struct {
    uint32_t number, start, end;
} Extent;

static Int extents_in(const Part *part, const Int *docs, Int count, float *shapes, Extent *extents) {
    const Segment *segment = part->segment;
    Int held = 0;
    for (Int at = 0; at < count; at++) {
        if (docs[at] < segment->first_doc || docs[at] >= segment->doc_limit || !holds(part->live.at, docs[at])) continue;
        Int row = first_row(segment->docs, docs[at], 1);
        if (row == segment->docs.count || segment->docs.at[row] != docs[at]) continue;
        extents[held++] = (Extent){at, segment->row_starts.at[row], segment->row_starts.at[row + 1]};
        __builtin_memcpy(shapes + SHAPE * at, segment->shapes.at + SHAPE * row, SHAPE * sizeof(float));
    }
    return held;
}

// `docs` ascend, and `extents` is scratch space of three times as many numbers. Write each document's shape, and as
// many occurrences as there is room for, in no order. Return how many there are.
EXPORT Int find_occurrences(const Terms *terms, const uint8_t *listed, Int length, const Int *docs, Int count,
                            Extent *extents, Int extent_numbers, float *shapes, Int shape_count, uint64_t *found, Int room) {
    if ((length && !ends_a_line(listed, length)) || !fits(terms, INT64_MAX)) return MISFIT;
    if (extent_numbers < 3 * count || shape_count < SHAPE * count) return MISFIT;
    Int total = 0;
    for (const Part *part = terms->at; part < terms->at + terms->count; part++) {
        const Segment *segment = part->segment;
        const Extent *past = extents + extents_in(part, docs, count, shapes, extents);
        Int term = 0;
        for (const uint8_t *line = listed, *stop; past > extents && line < listed + length; line = stop + 1, term++) {
            Int number = find(&segment->terms, line, (stop = line_end(line)) - line);
            if (term >> TERM_BITS) return MISFIT;
            if (number >= 0) EACH_IN(segment->term_form_starts, entry) {
                Walk walk = walk_of(segment, segment->term_forms.at[entry]);
                for (const Extent *own = extents; walk.runs && own < past; own++)
                    __builtin_prefetch(walk.lows + likely_place(&walk, own->start));
                for (const Extent *own = extents; own < past && walk.at < walk.count; own++) {
                    if (position_at(&walk) < own->start) walk_to(&walk, own->start);
                    for (uint32_t position; walk.at < walk.count && (position = position_at(&walk)) < own->end; walk.at++, total++)
                        if (total < room) found[total] = occurrence(own->number, position - own->start, term);
                }
            }
        }
    }
    return total;
}
