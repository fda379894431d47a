// Finding a query's words in a page of texts, and cutting each one's snippet. Between the two calls, Python's analyzer
// says what each distinct chunk holds.

enum { WIDTH = 240, LEAD = 50, SLOTS = 512 };

INLINE int is_letter(uint8_t byte) { return (uint8_t)(byte - 'a') < 26; }
INLINE int is_plain(uint8_t byte) { return is_letter(byte) || (uint8_t)(byte - '0') < 10; }
INLINE int is_space(uint8_t byte) { return byte == ' ' || (uint8_t)(byte - '\t') < 5; }
INLINE int starts_character(uint8_t byte) { return (byte & 0xC0) != 0x80; }

// The text ends in a space, which ends every comparison.
static int starts_with_any(const uint8_t *text, const uint8_t *prefixes, const uint8_t *past) {
    while (prefixes < past) {
        const uint8_t *at = text;
        while (*prefixes == *at && *at != ' ' && *at != '\n') at++, prefixes++;
        if (*prefixes == '\n') return 1;
        prefixes = line_end(prefixes) + 1;
    }
    return 0;
}

// Whether a chunk is letters and hyphens, and then perhaps full stops.
static int is_hyphenated(const uint8_t *chunk, Int length) {
    while (length && chunk[length - 1] == '.') length--;
    while (length && (is_letter(chunk[length - 1]) || chunk[length - 1] == '-')) length--;
    return !length;
}

static int32_t count_characters(const uint8_t *bytes, Int length) {
    int32_t count = 0;
    for (Int at = 0; at < length; at++) count += starts_character(bytes[at]);
    return count;
}

// The chunks seen so far, each followed by a space. One that loses its slot to another is merely listed again.
typedef struct {
    uint8_t *listed;
    int32_t length, count, starts[SLOTS], numbers[SLOTS];
} Chunks;

static int32_t number_of(Chunks *chunks, const uint8_t *chunk, Int length) {
    uint32_t slot = 0;
    for (Int at = 0; at < length; at++) slot = (slot * 31 + chunk[at]) % SLOTS;
    Int start = chunks->starts[slot];
    int fits = start + length < chunks->length && chunks->listed[start + length] == ' ';
    if (!fits || __builtin_memcmp(chunks->listed + start, chunk, length)) {
        __builtin_memcpy(chunks->listed + (chunks->starts[slot] = chunks->length), chunk, length);
        chunks->length += length;
        chunks->listed[chunks->length++] = ' ';
        chunks->numbers[slot] = chunks->count++;
    }
    return chunks->numbers[slot];
}

// Find the chunks of a blanked text that may hold a word with one of the `prefixes`. An empty prefix finds them all.
// A chunk with an accent, an underscore or initials need not look like its term, as `u.k` and `uk`, and is always found.
// List the distinct ones, and write to `found` each one's place in characters and its number in that list, then a -1.
// Return the list's length.
EXPORT Int likely_chunks(const uint8_t *text, Int length, const uint8_t *prefixes, Int prefix_bytes, uint8_t *listed,
                         Int listed_room, int32_t *found, Int found_room) {
    if (length < 2 || text[0] != ' ' || text[length - 1] != ' ' || length > INT32_MAX) return MISFIT;
    if (listed_room < length || found_room < length + 1) return MISFIT;
    if (prefix_bytes && !ends_a_line(prefixes, prefix_bytes)) return MISFIT;
    const uint8_t *past = prefixes + prefix_bytes;
    enum { STARTS_WORD = 1, ODD = 2, DOT = 4, STRETCH = 256 };
    uint8_t kinds[256] = {0}, plain[256];
    Chunks chunks = {.listed = listed};
    Int counted = 1, characters = 0;
    for (Int byte = 0; byte < 256; byte++) plain[byte] = is_plain(byte);
    for (const uint8_t *at = prefixes; at < past; at = line_end(at) + 1) {
        if (*at == '\n') __builtin_memcpy(kinds, plain, sizeof kinds);
        else if (is_plain(*at)) kinds[*at] = STARTS_WORD;
    }
    for (Int slot = 0; slot < SLOTS; slot++) chunks.starts[slot] = INT32_MAX;
    __builtin_memset(kinds + 128, ODD, 128);
    kinds['_'] = ODD, kinds['.'] = DOT;
    for (Int base = 1, next = 1; base < length - 1; base += STRETCH) {
        // The places worth a look are listed without a branch, since the processor could not predict one.
        uint8_t places[STRETCH + 1];
        Int count = 0;
        for (Int at = base, end = fewer(base + STRETCH, length - 1); at < end; at++) {
            places[count] = at - base;
            count += kinds[text[at]] > plain[text[at - 1]];
        }
        for (Int number = 0; number < count; number++) {
            Int at = base + places[number], start = at;
            uint8_t kind = kinds[text[at]];
            if (at < next || (kind == STARTS_WORD && !starts_with_any(text + at, prefixes, past))) continue;
            if (kind == DOT && !(is_letter(text[at - 1]) && !is_plain(text[at - 2]) && is_letter(text[at + 1]))) continue;
            while (text[start - 1] != ' ') start--;
            for (next = at; text[next] != ' ';) next++;
            // Each of some hyphenated words stands for itself, so there are far fewer distinct chunks to ask about.
            if (is_hyphenated(text + start, next - start)) {
                for (start = at; is_letter(text[start - 1]);) start--;
                for (next = at; is_letter(text[next]);) next++;
            }
            characters += count_characters(text + counted, start - counted), counted = start;
            *found++ = characters, *found++ = number_of(&chunks, text + start, next - start);
        }
    }
    *found = -1;
    return chunks.length;
}

typedef struct {
    int32_t start, end, term;
} Match;

// A text in UTF-8 that is read by characters, from wherever it was last read.
typedef struct {
    const uint8_t *byte;
    Int place;
} Cursor;

INLINE uint8_t byte_at(Cursor *cursor, Int place) {
    for (; cursor->place < place; cursor->place++) while (!starts_character(*++cursor->byte)) {}
    for (; cursor->place > place; cursor->place--) while (!starts_character(*--cursor->byte)) {}
    return *cursor->byte;
}

static Match best_stretch(const Match *matches, Int count, const double *weights, int32_t *held) {
    Match stretch = {0};
    double best = -1, weight = 0;
    Int left = 0;
    for (Int right = 0; right < count; right++) {
        int32_t before = held[matches[right].term]++;
        for (; left < right && matches[right].end - matches[left].start > WIDTH - LEAD; left++)
            if (!--held[matches[left].term]) weight -= weights[matches[left].term];
        if (!before && (weight += weights[matches[right].term]) > best + 1e-9)
            best = weight, stretch.start = matches[left].start, stretch.end = matches[right].end;
    }
    for (; left < count; left++) held[matches[left].term] = 0;
    stretch.end = fewer(stretch.end, stretch.start + WIDTH);
    return stretch;
}

// Return a snippet's bounds. The text starts at the place `origin`.
static Match cut(Cursor *text, Int origin, Int length, Match stretch) {
    Int start = fewer(stretch.start - LEAD, length - WIDTH);
    start = start > 0 ? start : 0;
    Int end = fewer(length, start + WIDTH), at = start;
    end = end > stretch.end ? end : stretch.end;
    while (start && at < stretch.start && !is_space(byte_at(text, origin + at))) at++;
    if (start && at < stretch.start) start = at + 1;
    for (at = end - 1; end < length && at >= stretch.end && !is_space(byte_at(text, origin + at));) at--;
    if (end < length && at >= stretch.end && at > start) end = at;
    return (Match){start, end, 0};
}

// Write how many numbers follow, then the start and end of each highlight. Return the place after them.
static int32_t *write_highlights(const Match *matches, Int count, Match bounds, int32_t *written) {
    int32_t *next = written + 1, reach = -1;
    for (const Match *match = matches; match < matches + count && match->start <= bounds.end; match++) {
        if (match->start < bounds.start || match->end > bounds.end) continue;
        if (match->start > reach) *next++ = match->start - bounds.start, next++;
        if (match->end > reach) next[-1] = (reach = match->end) - bounds.start;
    }
    *written = next - written - 1;
    return next;
}

typedef struct {
    // Titles and texts in turn, each followed by one character. Their lengths are in characters.
    Bytes texts;
    Numbers lengths;
    // `found` is from `likely_chunks`. `held` has, by a chunk's number, where its matches start in `in_chunks`.
    Numbers found, held;
    BUFFER(const Match) in_chunks;
    BUFFER(const double) weights;
} Page;

// Return how many matches the chunks that were found hold.
EXPORT Int count_matches(const Page *page) {
    Int count = 0, at = 0;
    for (; at + 1 < page->found.count && page->found.at[at] >= 0; at += 2) {
        Int chunk = page->found.at[at + 1];
        if (chunk < 0 || chunk + 1 >= page->held.count) return MISFIT;
        Int first = page->held.at[chunk], end = page->held.at[chunk + 1];
        if (first < 0 || end < first || end > page->in_chunks.count) return MISFIT;
        count += end - first;
    }
    for (Int own = 0; own < page->in_chunks.count; own++)
        if ((uint32_t)page->in_chunks.at[own].term >= page->weights.count) return MISFIT;
    return at < page->found.count && page->found.at[at] < 0 ? count : MISFIT;
}

// Write for a title its highlights; and for a text the snippet's start, end and first match, then its highlights.
// Return how many numbers that makes. The end of `written` is used as scratch space.
EXPORT Int cut_snippets(const Page *page, int32_t *written, Int room) {
    Int total = count_matches(page), terms = page->weights.count, characters = 0;
    for (Int number = 0; number < page->lengths.count; number++) characters += more(page->lengths.at[number], 0) + 1;
    if (total < 0 || room < 5 * total + 4 * page->lengths.count + terms) return MISFIT;
    if (!ends_a_line(page->texts.at, page->texts.count)) return MISFIT;
    if (characters != count_characters(page->texts.at, page->texts.count)) return MISFIT;
    int32_t *next = written, *seen = written + room - terms;
    Match *matches = (Match *)(seen - 3 * total);
    __builtin_memset(seen, 0, terms * sizeof *seen);
    const int32_t *found = page->found.at, *held = page->held.at;
    Cursor cursor = {page->texts.at, 0};
    for (Int number = 0, origin = 0, length; number < page->lengths.count; number++, origin += length + 1) {
        Int count = 0;
        length = more(page->lengths.at[number], 0);
        for (; *found >= 0 && *found < origin + length; found += 2)
            for (const Match *own = page->in_chunks.at + held[found[1]]; own < page->in_chunks.at + held[found[1] + 1]; own++) {
                Int start = *found - origin + own->start, end = *found - origin + own->end;
                if (start < 0 || end < start || end > length) return MISFIT;
                matches[count++] = (Match){start, end, own->term};
            }
        Match bounds = {0, length, 0};
        if (number % 2) {
            Match stretch = best_stretch(matches, count, page->weights.at, seen);
            bounds = cut(&cursor, origin, length, stretch);
            *next++ = bounds.start, *next++ = bounds.end, *next++ = stretch.start;
        }
        next = write_highlights(matches, count, bounds, next);
    }
    return next - written;
}
