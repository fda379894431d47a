// Which documents of a segment hold a term, and how often.
//
// A rare term lists its documents. A common one has a set, which is smaller, and gives 64 documents at one look. The
// counts follow the documents' order either way.

INLINE int is_common_term(Int postings, Int span) { return 32 * postings > span; }

// One term's documents in one segment, read from the first on.
typedef struct {
    const Segment *segment;
    // Without a set, they are `listed`. The set has the slices from `first_slice` up to `past_slice`.
    const Slice *set;
    const void *listed;
    Int first_slice, past_slice;
    // How many there are, how many have been passed, and for a set which slice comes next.
    Int count, at, slice;
    // Where their counts start.
    Int counts;
} List;

INLINE const void *docs_from(const Segment *segment, const void *docs, Int start) {
    return (const uint8_t *)docs + start * (segment->has_wide_docs ? 4 : 2);
}

INLINE List postings_of(const Segment *segment, Int number) {
    Int counts = segment->count_starts.at[number], start = segment->doc_starts.at[number], first = segment->first_doc >> 6;
    List list = {segment, NULL, NULL, first, (segment->doc_limit + 63) >> 6, segment->count_starts.at[number + 1] - counts, 0, first, counts};
    if (is_common_term(list.count, segment->doc_limit - segment->first_doc)) list.set = segment->sets.at + start;
    else list.listed = docs_from(segment, segment->listed.at, start);
    return list;
}

// A document comes once for each time that its title has the term, and `counts` is into `title_places`.
INLINE List titles_of(const Segment *segment, Int number) {
    Int start = segment->title_starts.at[number];
    return (List){.segment = segment, .listed = docs_from(segment, segment->title_docs.at, start),
                  .count = segment->title_starts.at[number + 1] - start, .counts = start};
}

INLINE Int doc_at(const List *list, Int at) {
    const void *docs = list->listed;
    return list->segment->first_doc + (list->segment->has_wide_docs ? ((const uint32_t *)docs)[at] : ((const uint16_t *)docs)[at]);
}

INLINE Int count_at(const List *list, Int at) {
    const void *counts = list->segment->counts.at;
    return list->segment->has_wide_counts ? ((const uint16_t *)counts)[list->counts + at] : ((const uint8_t *)counts)[list->counts + at];
}

// Pass the documents before a slice.
INLINE void skip_to(List *list, Int slice) {
    if (list->set) {
        Int at = list->at, own = list->slice;
        for (Int end = fewer(slice, list->past_slice); own < end; own++) at += size_of(list->set[own - list->first_slice]);
        list->at = at, list->slice = own;
        return;
    }
    Int low = list->at, step = 1;
    while (low + step <= list->count && doc_at(list, low + step - 1) < 64 * slice) low += step, step *= 2;
    for (Int high = fewer(low + step - 1, list->count); low < high;) {
        Int middle = (low + high) / 2;
        if (doc_at(list, middle) < 64 * slice) low = middle + 1;
        else high = middle;
    }
    list->at = low;
}

// Return the place in its list of a slice's lowest `chosen` document, given that of the slice's first.
INLINE Int place_in(Slice slice, Slice chosen, Int first) { return first + size_of(slice & ((chosen & -chosen) - 1)); }

// Runs its body for each segment that has one of the terms from `first` up to `past`, with the `part`, its `segment`
// and the term's `number`.
#define EACH_ENTRY(reader, first, past)                                                               \
    for (const uint8_t *term = (first), *stop; term < (past) && (stop = line_end(term)); term = stop + 1) \
        for (const Part *part = (reader)->at; part < (reader)->at + (reader)->count; part++)           \
            for (const Segment *segment = part->segment; segment; segment = NULL)                      \
                for (Int number = find(&segment->terms, term, stop - term); number >= 0; number = -1)

typedef struct {
    Int documents, occurrences;
} Counts;

// Count the documents of a list that are in both sets, or with `flip` of all ones those that are not.
INLINE Counts counted(const List *list, const Slice *live, const Slice *within, Slice flip) {
    Counts found = {0};
    for (Int at = 0; !list->set && at < list->count; at++) {
        Int doc = doc_at(list, at);
        if (((live[doc >> 6] & within[doc >> 6]) ^ flip) & bit_of(doc)) found.documents++, found.occurrences += count_at(list, at);
    }
    for (Int slice = list->first_slice, at = 0; list->set && slice < list->past_slice; slice++) {
        Slice own = list->set[slice - list->first_slice];
        for (Slice chosen = own & ((live[slice] & within[slice]) ^ flip); chosen; chosen &= chosen - 1)
            found.documents++, found.occurrences += count_at(list, place_in(own, chosen, at));
        at += size_of(own);
    }
    return found;
}

// The work goes by the fewer of the documents that count and those that do not.
INLINE void count_in(const Part *part, const uint8_t *line, const uint8_t *past, const Slice *within, Counts *counts, Int step) {
    const Segment *segment = part->segment;
    const Slice *live = part->live.at;
    Int span = segment->doc_limit - segment->first_doc, kept = span, is_whole = part->is_whole && !within;
    within = within ? within : live;
    if (!is_whole) {
        kept = 0;
        for (Int slice = segment->first_doc >> 6; 64 * slice < segment->doc_limit; slice++) kept += size_of(live[slice] & within[slice]);
    }
    for (const uint8_t *stop; kept && line < past; line = stop + 1, counts += step) {
        Int number = find(&segment->terms, line, (stop = line_end(line)) - line), is_most = 2 * kept > span;
        if (number < 0) continue;
        const List list = postings_of(segment, number);
        Counts own = is_whole ? (Counts){0} : counted(&list, live, within, -is_most);
        if (is_most) {
            own = (Counts){list.count - own.documents, -own.occurrences};
            EACH_IN(segment->term_form_starts, at) {
                const uint32_t *starts = segment->position_starts.at + segment->term_forms.at[at];
                own.occurrences += starts[1] - starts[0];
            }
        }
        counts->documents += own.documents, counts->occurrences += own.occurrences;
    }
}

WIDE static void count_widely(const Part *part, const uint8_t *line, const uint8_t *past, const Slice *within, Counts *counts, Int step) {
    count_in(part, line, past, within, counts, step);
}

// Write for each term how many living documents hold it and how often, in `texts` and then in `fields`. `within` may be null.
EXPORT Int count_terms(const Terms *texts, const Terms *fields, const uint8_t *listed, Int length, const Slice *within,
                       Int slices, Counts *counts, Int numbers, Int is_wide) {
    Int size = within ? 64 * slices : INT64_MAX, terms = 0;
    for (Int at = 0; at < length; at++) terms += listed[at] == '\n';
    if (!ends_a_line(listed, length) || !fits(texts, size) || !fits(fields, size) || numbers < 4 * terms) return MISFIT;
    __builtin_memset(counts, 0, 2 * terms * sizeof *counts);
    for (Int at = 0; at < texts->count + fields->count; at++) {
        Int is_field = at >= texts->count;
        const Part *part = is_field ? fields->at + (at - texts->count) : texts->at + at;
        if (is_wide) count_widely(part, listed, listed + length, within, counts + is_field, 2);
        else count_in(part, listed, listed + length, within, counts + is_field, 2);
    }
    return 0;
}

INLINE Int doc_with(const Segment *own, uint32_t position) { return own->docs.at[own->passage_rows.at[own->passage_of.at[position / STRIDE]]]; }

// Add to a set the living documents that hold any of some forms. With `by_stem`, any form of their terms will do.
EXPORT Int mark_holders(const Part *part, const Int *forms, Int count, Int by_stem, Slice *restrict holders, Int slices) {
    const Segment *own = part->segment;
    const Slice *live = part->live.at;
    if (own->doc_limit > 64 * fewer(slices, part->live.count)) return MISFIT;
    for (Int place = 0, last = -1; place < count; place++) {
        if (forms[place] < 0 || forms[place] >= own->form_terms.count) return MISFIT;
        Int term = own->form_terms.at[forms[place]];
        // The postings are far fewer than the positions, and are enough for a term that has only this form.
        if (!by_stem && own->term_form_starts.at[term + 1] - own->term_form_starts.at[term] > 1) {
            for (Walk walk = walk_of(own, forms[place]); walk.at < walk.count; walk.at++) {
                Int doc = doc_with(own, position_at(&walk));
                holders[doc >> 6] |= live[doc >> 6] & bit_of(doc);
            }
        } else if (term != last) {
            const List list = postings_of(own, last = term);
            for (Int slice = list.first_slice; list.set && slice < list.past_slice; slice++)
                holders[slice] |= live[slice] & list.set[slice - list.first_slice];
            for (Int at = 0; !list.set && at < list.count; at++) {
                Int doc = doc_at(&list, at);
                holders[doc >> 6] |= live[doc >> 6] & bit_of(doc);
            }
        }
    }
    return 0;
}

static int can_list(const Terms *terms, const Pattern *pattern, Int room) {
    for (const Part *part = terms->at; part < terms->at + terms->count; part++)
        if (room < part->segment->forms.heads.count) return 0;
    return is_sound_pattern(pattern);
}

// Add to a set the living documents that hold the term of any of a pattern's forms.
EXPORT Int mark_stems(const Terms *terms, const Pattern *pattern, Int *scratch, Int room, Slice *holders, Int slices) {
    if (!can_list(terms, pattern, room)) return MISFIT;
    for (const Part *part = terms->at; part < terms->at + terms->count; part++)
        if (mark_holders(part, scratch, forms_like(part->segment, pattern, scratch), 1, holders, slices) < 0) return MISFIT;
    return 0;
}

static Int count_form(const Part *part, Int form, const Slice *within) {
    const Segment *own = part->segment;
    Walk walk = walk_of(own, form);
    if (part->is_whole && !within) return walk.count;
    Int count = 0;
    for (; walk.at < walk.count; walk.at++) {
        Int doc = doc_with(own, position_at(&walk));
        count += holds(part->live.at, doc) && (!within || holds(within, doc));
    }
    return count;
}

// Write each segment's `most` commonest forms of a pattern as lines, and how often living documents have each.
// `within` may be null. Return the length of the lines, even if there is no room; there are fewer forms than half that.
EXPORT Int count_forms(const Terms *terms, const Pattern *pattern, Int *scratch, Int scratch_room, const Slice *within, Int slices,
                       Int most, uint8_t *lines, Int room, Int *counts, Int count_room) {
    if (!can_list(terms, pattern, scratch_room) || !fits(terms, within ? 64 * slices : INT64_MAX) || most < 1) return MISFIT;
    Int length = 0, listed = 0;
    for (const Part *part = terms->at; part < terms->at + terms->count; part++) {
        const Dictionary *forms = &part->segment->forms;
        const Int found = forms_like(part->segment, pattern, scratch);
        // The heap grows over the numbers that have been read.
        Heap best = {(Hit *)scratch, 0, most};
        for (Int at = 0; at < found; at++) {
            const Int form = scratch[at], count = count_form(part, form, within);
            if (count) offer(&best, (Hit)count << 32 | (uint32_t)~form);
        }
        for (const Hit *hit = best.hits; hit < best.hits + best.count; hit++, listed++) {
            const Int size = length_at(forms, doc_of(*hit)) + 1;
            if ((length += size) > room || listed >= count_room) continue;
            __builtin_memcpy(lines + length - size, forms->data.at + forms->starts.at[doc_of(*hit)], size);
            counts[listed] = *hit >> 32;
        }
    }
    return length;
}
