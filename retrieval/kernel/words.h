// Looking in a segment's dictionaries, for one string or for those within a few edits of it, and finding who holds it.

enum { HEAD_BYTES = 8, LONGEST = 128 };

INLINE Int length_at(const Dictionary *dictionary, Int number) {
    return dictionary->starts.at[number + 1] - dictionary->starts.at[number] - 1;
}

// Lists of strings come with a line break after each.
INLINE int ends_a_line(const uint8_t *text, Int length) { return length > 0 && text[length - 1] == '\n'; }

INLINE const uint8_t *line_end(const uint8_t *text) {
    while (*text != '\n') text++;
    return text;
}

// Return the number of a string, or -1.
static Int find(const Dictionary *dictionary, const uint8_t *wanted, Int length) {
    uint64_t head = 0;
    for (Int at = 0; at < HEAD_BYTES; at++) head = head << 8 | (at < length ? wanted[at] : 0);
    for (Int low = 0, high = dictionary->heads.count; low < high;) {
        Int middle = (low + high) / 2;
        Int order = (dictionary->heads.at[middle] > head) - (dictionary->heads.at[middle] < head);
        if (!order) {
            Int own = length_at(dictionary, middle);
            order = __builtin_memcmp(dictionary->data.at + dictionary->starts.at[middle], wanted, fewer(own, length));
            order = order ? order : own - length;
        }
        if (!order) return middle;
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return -1;
}

// Read one character of UTF-8, as its bytes side by side. Another character always follows it.
INLINE uint32_t next_character(const uint8_t **at) {
    uint32_t character = *(*at)++;
    while ((**at & 0xC0) == 0x80) character = character << 8 | *(*at)++;
    return character;
}

static int starts_alike(const Dictionary *dictionary, Int one, Int other, Int bytes) {
    const uint64_t *heads = dictionary->heads.at;
    if (bytes <= HEAD_BYTES) return !((heads[one] ^ heads[other]) >> 8 * (HEAD_BYTES - bytes));
    const uint8_t *data = dictionary->data.at;
    return length_at(dictionary, other) >= bytes &&
           !__builtin_memcmp(data + dictionary->starts.at[one], data + dictionary->starts.at[other], bytes);
}

// Return the first string after `number` that differs from it within so many bytes.
static Int past_prefix(const Dictionary *dictionary, Int number, Int bytes, Int end) {
    Int low = number, step = 1;
    while (low + step < end && starts_alike(dictionary, number, low + step, bytes)) low += step, step *= 2;
    for (Int high = fewer(low + step, end); high - low > 1;) {
        Int middle = (low + high) / 2;
        if (starts_alike(dictionary, number, middle, bytes)) low = middle;
        else high = middle;
    }
    return low + 1;
}

typedef struct {
    Int length;
    uint32_t wanted[LONGEST + 1], read[LONGEST + 1];
    // By characters read, then by characters wanted: the edits between them. A swap of neighbours is one.
    uint8_t edits[LONGEST + 2][LONGEST + 2];
} Speller;

// Fill in the row for the character that was read at `depth`, and return its least entry. An entry that is more than
// `most` off the diagonal is too large anyway, so only the two that the next row reads are set.
static Int extend(Speller *speller, Int depth, Int most) {
    const uint32_t *wanted = speller->wanted, *read = speller->read;
    uint8_t *above = speller->edits[depth], *row = speller->edits[depth + 1];
    Int first = depth > most ? depth - most : 0, end = fewer(speller->length, depth + most + 1);
    Int least = row[0] = depth + 1;
    row[speller->length] = row[fewer(end + 1, speller->length)] = most + 1;
    if (first) row[fewer(first, speller->length)] = most + 1;
    for (Int at = first; at < end; at++) {
        Int edits = fewer(fewer(above[at + 1], row[at]) + 1, above[at] + (wanted[at] != read[depth]));
        if (at && depth && wanted[at] == read[depth - 1] && wanted[at - 1] == read[depth])
            edits = fewer(edits, speller->edits[depth - 1][at - 1] + 1);
        least = fewer(least, row[at + 1] = edits);
    }
    return least;
}

// List the forms from `first` to `end` whose word, or with `as_prefix` some start of it, is within `most` edits.
// Sorted strings are a tree of prefixes, and a branch is left as soon as it is too far off.
EXPORT Int near_words(const Segment *segment, Int first, Int end, const uint8_t *word, Int length, Int most,
                      Int as_prefix, Int *found, Int room) {
    const Dictionary *forms = &segment->forms;
    if (first < 0 || end > forms->heads.count || room < end - first || !ends_a_line(word, length)) return MISFIT;
    Speller speller;
    Int count = 0, known = 0;
    most = fewer(most, LONGEST);
    for (speller.length = 0; *word != '\n' && speller.length < LONGEST; speller.length++)
        speller.wanted[speller.length] = next_character(&word);
    for (Int at = 0; at <= speller.length; at++) speller.edits[0][at] = at;
    for (Int number = first; number < end;) {
        const uint8_t *start = forms->data.at + forms->starts.at[number], *at = start;
        Int depth = 0, is_near = 0, is_far = 0;
        while (*at != '\t' && !is_far && !is_near && depth < LONGEST) {
            uint32_t character = next_character(&at);
            if (depth >= known || character != speller.read[depth]) {
                speller.read[depth] = character;
                is_far = extend(&speller, depth, most) > most;
                known = depth + !is_far;
            }
            depth++;
            is_near = as_prefix && speller.edits[depth][speller.length] <= most;
        }
        if (!is_far && (is_near || speller.edits[depth][speller.length] <= most)) found[count++] = number;
        number = is_far ? past_prefix(forms, number, at - start, end) : number + 1;
    }
    return count;
}

INLINE uint32_t posted_doc(const Segment *restrict segment, Int at) {
    const void *docs = segment->posting_docs.at;
    return segment->first_doc + (segment->has_wide_docs ? ((const uint32_t *)docs)[at] : ((const uint16_t *)docs)[at]);
}

INLINE Int posted_count(const Segment *restrict segment, Int at) {
    const void *counts = segment->posting_counts.at;
    return segment->has_wide_counts ? ((const uint16_t *)counts)[at] : ((const uint8_t *)counts)[at];
}

// Runs its body for each segment that has one of the terms from `first` up to `past`, with the `part`, its `segment`
// and the term's `number`.
#define EACH_ENTRY(reader, first, past)                                                               \
    for (const uint8_t *term = (first), *stop; term < (past) && (stop = line_end(term)); term = stop + 1) \
        for (const Part *part = (reader)->at; part < (reader)->at + (reader)->count; part++)           \
            for (const Segment *segment = part->segment; segment; segment = NULL)                      \
                for (Int number = find(&segment->terms, term, stop - term); number >= 0; number = -1)

#define EACH_IN(starts, place) for (Int place = (starts).at[number], end = (starts).at[number + 1]; place < end; place++)

// Write for each term how many living documents hold it, and how often. `within` may be null.
EXPORT Int count_terms(const Terms *terms, const uint8_t *listed, Int length, const Flag *within, Int size,
                       Int *counts, Int room) {
    if (!ends_a_line(listed, length) || !fits(terms, within ? size : INT64_MAX)) return MISFIT;
    for (const uint8_t *line = listed, *next; line < listed + length; line = next, counts += 2, room -= 2) {
        if (room < 2) return MISFIT;
        Int documents = 0, occurrences = 0;
        next = line_end(line) + 1;
        EACH_ENTRY(terms, line, next) {
            if (within || !part->is_whole) {
                EACH_IN(segment->posting_starts, at) {
                    Int doc = posted_doc(segment, at), counts_here = part->live.at[doc] && (!within || within[doc]);
                    documents += counts_here, occurrences += counts_here * posted_count(segment, at);
                }
                continue;
            }
            documents += segment->posting_starts.at[number + 1] - segment->posting_starts.at[number];
            EACH_IN(segment->term_form_starts, at) {
                const Int *starts = segment->position_starts.at + segment->term_forms.at[at];
                occurrences += starts[1] - starts[0];
            }
        }
        counts[0] = documents, counts[1] = occurrences;
    }
    return 0;
}

// Mark the living documents that hold any of some forms. With `by_stem`, any form of their terms will do.
EXPORT Int mark_holders(const Part *part, const Int *forms, Int count, Int by_stem, Flag *restrict holders, Int size) {
    const Segment own = *part->segment;
    const Flag *live = part->live.at;
    if (own.doc_limit > fewer(size, part->live.count)) return MISFIT;
    for (Int place = 0, last = -1; place < count; place++) {
        if (forms[place] < 0 || forms[place] >= own.form_terms.count) return MISFIT;
        Int number = by_stem ? own.form_terms.at[forms[place]] : forms[place];
        if (number == last) continue;
        if (by_stem) EACH_IN(own.posting_starts, at) holders[posted_doc(&own, at)] |= live[posted_doc(&own, at)];
        else EACH_IN(own.position_starts, at) {
            Int doc = own.docs.at[own.passage_rows.at[own.passage_of.at[own.positions.at[at] / STRIDE]]];
            holders[doc] |= live[doc];
        }
        last = number;
    }
    return 0;
}
