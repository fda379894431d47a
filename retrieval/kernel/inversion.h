// From a stream of tokens to the postings and positions of a `Segment`. Each is counted, and then put in its place.

typedef struct {
    Numbers tokens, form_terms;
    // For each document in ascending order: its doc id, and where its tokens start and end.
    Ints docs, starts, ends;
    // By term, whether it is no stop word.
    Bytes is_content;
} Stream;

// By term: the last document that was seen to hold it, and how many do so far.
typedef struct {
    int32_t last, count;
} Seen;

static int is_sound(const Stream *own, Int seen_numbers) {
    if (seen_numbers != 2 * own->is_content.count || own->starts.count != own->docs.count || own->ends.count != own->docs.count) return 0;
    for (Int row = 0; row < own->docs.count; row++)
        if (own->docs.at[row] <= (row ? own->docs.at[row - 1] : -1) || own->starts.at[row] < 0 || own->ends.at[row] > own->tokens.count) return 0;
    uint32_t most_form = 0, most_term = 0;
    for (Int at = 0; at < own->tokens.count; at++) most_form = (uint32_t)own->tokens.at[at] > most_form ? (uint32_t)own->tokens.at[at] : most_form;
    for (Int at = 0; at < own->form_terms.count; at++) most_term = (uint32_t)own->form_terms.at[at] > most_term ? (uint32_t)own->form_terms.at[at] : most_term;
    return !own->tokens.count || (most_form < own->form_terms.count && most_term < own->is_content.count);
}

#define EACH_TERM_OF(row, term) \
    for (Int at = own->starts.at[row], term; at < own->ends.at[row] && (term = own->form_terms.at[own->tokens.at[at]], 1); at++)

// Write where each term's counts and documents start, and in `sizes` how many are listed and how many slices the sets take.
EXPORT Int count_postings(const Stream *own, Seen *seen, Int seen_numbers, uint32_t *count_starts, Int room, uint32_t *doc_starts,
                          Int doc_room, Int *sizes, Int size_count) {
    const Int terms = own->is_content.count, rows = own->docs.count;
    if (!is_sound(own, seen_numbers) || room <= terms || doc_room < terms || size_count < 2) return MISFIT;
    const Int first_doc = rows ? own->docs.at[0] : 0, doc_limit = rows ? own->docs.at[rows - 1] + 1 : 0;
    for (Int term = 0; term < terms; term++) seen[term] = (Seen){-1, 0};
    for (Int row = 0; row < rows; row++) EACH_TERM_OF(row, term) seen[term].count += seen[term].last != row, seen[term].last = row;
    count_starts[0] = sizes[0] = sizes[1] = 0;
    for (Int term = 0; term < terms; term++) {
        int is_common = is_common_term(seen[term].count, doc_limit - first_doc);
        count_starts[term + 1] = count_starts[term] + seen[term].count, doc_starts[term] = sizes[is_common];
        sizes[is_common] += is_common ? ((doc_limit + 63) >> 6) - (first_doc >> 6) : seen[term].count;
    }
    return 0;
}

typedef struct {
    Starts count_starts, doc_starts;
    // These are zeroed.
    BUFFER(uint16_t) counts;
    BUFFER(uint32_t) listed;
    BUFFER(Slice) sets;
    // For each document of the stream: how many terms it has, and the squared length of its vector of 1 + log counts.
    BUFFER(double) lengths;
} Postings;

EXPORT Int write_postings(const Stream *own, Seen *seen, Int seen_numbers, const Postings *out) {
    const Int terms = own->is_content.count, rows = own->docs.count;
    if (!is_sound(own, seen_numbers) || out->count_starts.count <= terms || out->doc_starts.count < terms) return MISFIT;
    if (out->lengths.count != 2 * rows) return MISFIT;
    const Int first_doc = rows ? own->docs.at[0] : 0, span = rows ? own->docs.at[rows - 1] + 1 - first_doc : 0;
    const uint32_t *starts = out->count_starts.at;
    for (Int term = 0; term < terms; term++) seen[term] = (Seen){0, 0};
    for (Int row = 0; row < rows; row++) {
        const Int doc = own->docs.at[row];
        double length = 0, squares = 0;
        // For now, `last` is how often this document has the term.
        EACH_TERM_OF(row, term) seen[term].last++;
        EACH_TERM_OF(row, term) {
            if (!seen[term].last) continue;
            const Int count = seen[term].last, place = seen[term].count++;
            const int is_common = is_common_term(starts[term + 1] - starts[term], span);
            const Int where = out->doc_starts.at[term] + (is_common ? (doc >> 6) - (first_doc >> 6) : place);
            if (starts[term] + place >= out->counts.count || where >= (is_common ? out->sets.count : out->listed.count)) return MISFIT;
            out->counts.at[starts[term] + place] = fewer(count, UINT16_MAX), seen[term].last = 0;
            if (is_common) out->sets.at[where] |= bit_of(doc);
            else out->listed.at[where] = doc - first_doc;
            const float weight = count == 1 ? 1 : 1 + __builtin_logf(count);
            if (own->is_content.at[term]) length += count, squares += weight * weight;
        }
        out->lengths.at[2 * row] = length, out->lengths.at[2 * row + 1] = squares;
    }
    return 0;
}

// Write `position_starts` and `high_starts`, and in `sizes` how many high bits and how many run starts there are.
EXPORT Int count_positions(const int32_t *tokens, Int count, Int position_limit, uint32_t *starts, Int room, uint32_t *high_starts,
                           Int forms, Int *sizes, Int size_count) {
    const Int runs = runs_below(position_limit);
    if (room != forms + 1 || size_count < 2) return MISFIT;
    __builtin_memset(starts, 0, room * sizeof *starts);
    for (Int at = 0; at < count; at++) {
        if (tokens[at] < 0 || tokens[at] >= forms) return MISFIT;
        starts[tokens[at] + 1]++;
    }
    sizes[0] = sizes[1] = 0;
    for (Int form = 0; form < forms; form++) {
        int is_common = is_common_form(starts[form + 1], runs);
        high_starts[form] = sizes[is_common], sizes[is_common] += is_common ? runs + 1 : starts[form + 1];
        starts[form + 1] += starts[form];
    }
    return 0;
}

typedef struct {
    Starts starts, high_starts, low_starts;
    // These are zeroed. `filled` is scratch space, by form.
    BUFFER(uint16_t) lows, highs;
    BUFFER(uint32_t) runs, filled;
} Positions;

// The positions never descend.
EXPORT Int write_positions(const int32_t *tokens, Int count, const uint32_t *positions, Int position_count, Int position_limit,
                           const Positions *out) {
    const Int runs = runs_below(position_limit), forms = out->high_starts.count;
    const uint32_t *starts = out->starts.at;
    if (position_count != count || out->starts.count != forms + 1 || out->filled.count != forms || out->low_starts.count != forms) return MISFIT;
    for (Int form = 0; form < forms; form++) {
        Int size = (Int)starts[form + 1] - starts[form], is_common = is_common_form(size, runs);
        if (size < 0 || out->low_starts.at[form] + size > out->lows.count) return MISFIT;
        if (out->high_starts.at[form] + (is_common ? runs + 1 : size) > (is_common ? out->runs.count : out->highs.count)) return MISFIT;
    }
    for (Int at = 0; at < count; at++) {
        const Int form = tokens[at], high = positions[at] >> 16;
        if (form < 0 || form >= forms || high >= runs) return MISFIT;
        const Int size = starts[form + 1] - starts[form], place = out->filled.at[form]++;
        if (place >= size) return MISFIT;
        out->lows.at[out->low_starts.at[form] + place] = positions[at];
        if (is_common_form(size, runs)) out->runs.at[out->high_starts.at[form] + high + 1] = place + 1;
        else out->highs.at[out->high_starts.at[form] + place] = high;
    }
    for (Int form = 0; form < forms; form++) {
        if (!is_common_form(starts[form + 1] - starts[form], runs)) continue;
        uint32_t *own = out->runs.at + out->high_starts.at[form];
        for (Int run = 1; run <= runs; run++) own[run] = more(own[run], own[run - 1]);
    }
    return 0;
}
