// Finding a query's words in a page of texts, and cutting each one's snippet. After `likely_chunks`, Python's analyzer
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

enum { STARTS_WORD = 1, ODD = 2, DOT = 4 };

// Whatever is made of a chunk's words starts as one of them does, unless it has other characters than ASCII's.
static int may_be_joined(const uint8_t *chunk, Int length, const uint8_t *kinds) {
    for (Int at = 0; at < length; at++)
        if (chunk[at] >= 128 || (kinds[chunk[at]] == STARTS_WORD && !is_plain(chunk[at - 1]))) return 1;
    return 0;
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
// A chunk with an accent, an underscore or initials need not look like its term, as `u.k` and `uk`, so its first letter is enough.
// List the distinct ones, and write to `found` each one's place in characters and its number in that list, then a -1.
// Return the list's length.
EXPORT Int likely_chunks(const uint8_t *text, Int length, const uint8_t *prefixes, Int prefix_bytes, uint8_t *listed,
                         Int listed_room, int32_t *found, Int found_room) {
    if (length < 2 || text[0] != ' ' || text[length - 1] != ' ' || length > INT32_MAX) return MISFIT;
    if (listed_room < length || found_room < length + 1) return MISFIT;
    if (prefix_bytes && !ends_a_line(prefixes, prefix_bytes)) return MISFIT;
    const uint8_t *past = prefixes + prefix_bytes;
    enum { STRETCH = 256 };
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
            if (kind != STARTS_WORD && !may_be_joined(text + start, next - start, kinds)) continue;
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

// A token of a chunk, with a hash of its term.
typedef struct {
    int32_t start, end;
    Int term;
} Token;

// `found` is from `likely_chunks`, and `starts` has the byte of `tokens` at which each chunk's begin. Write the tokens
// whose terms are wanted, each with its term's place among those. Return how many there are, even if there is no room.
EXPORT Int list_matches(const int32_t *found, Int found_count, const Int *starts, Int start_count, const uint8_t *tokens,
                        Int bytes, const Int *wanted, Int wanted_count, Match *matches, Int numbers) {
    uint64_t likely[16] = {0};
    Int count = 0, at = 0;
    for (Int term = 0; term < wanted_count; term++) likely[wanted[term] >> 6 & 15] |= bit_of(wanted[term]);
    for (; at + 1 < found_count && found[at] >= 0; at += 2) {
        const Int chunk = found[at + 1];
        if (chunk < 0 || chunk + 1 >= start_count || starts[chunk] < 0 || starts[chunk + 1] > bytes) return MISFIT;
        for (Int byte = starts[chunk]; byte + (Int)sizeof(Token) <= starts[chunk + 1]; byte += sizeof(Token)) {
            Token token;
            __builtin_memcpy(&token, tokens + byte, sizeof token);
            Int term = holds(likely, token.term & 1023) ? 0 : wanted_count;
            while (term < wanted_count && wanted[term] != token.term) term++;
            if (term == wanted_count) continue;
            if (3 * count + 3 <= numbers) matches[count] = (Match){found[at] + token.start, found[at] + token.end, term};
            count++;
        }
    }
    return at < found_count && found[at] < 0 ? count : MISFIT;
}

// A text in UTF-8 that is read by characters, from wherever it was last read.
typedef struct {
    const uint8_t *byte;
    Int place;
} Cursor;

INLINE uint8_t byte_at(Cursor *cursor, Int place) {
    // Eight bytes of ASCII are eight characters, and one more character always follows the place.
    for (uint64_t bytes; cursor->place + 8 <= place; cursor->place += 8, cursor->byte += 8) {
        __builtin_memcpy(&bytes, cursor->byte, 8);
        if (bytes & 0x8080808080808080) break;
    }
    for (; cursor->place < place; cursor->place++) while (!starts_character(*++cursor->byte)) {}
    for (; cursor->place > place; cursor->place--) while (!starts_character(*--cursor->byte)) {}
    return *cursor->byte;
}

// Each term counts once by its weight, so that rare words beat a repeated common one. The first of equals wins.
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

// Return a snippet's bounds, which are between words where the script has any. The text starts at the place `origin`.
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

// Write a number and the mark after it. Return the place after them.
static char *write_number(char *next, Int number, char mark) {
    char digits[20];
    Int count = 0;
    do digits[count++] = '0' + number % 10;
    while (number /= 10);
    while (count) *next++ = digits[--count];
    *next++ = mark;
    return next;
}

// Write the matches within some bounds as a list of pairs, from their start. Those that overlap show as one.
static char *write_highlights(const Match *match, const Match *past, Match bounds, char *next) {
    Int reach = -1;
    *next++ = '[';
    for (; match < past && match->start <= bounds.end; match++) {
        if (match->start < bounds.start || match->end > bounds.end) continue;
        if (match->start > reach) {
            if (reach >= 0) next = write_number(next, reach - bounds.start, ']'), *next++ = ',';
            *next++ = '[', next = write_number(next, match->start - bounds.start, ',');
        }
        reach = more(reach, match->end);
    }
    if (reach >= 0) next = write_number(next, reach - bounds.start, ']');
    *next++ = ']';
    return next;
}

enum { BYTES_A_MATCH = 24, BYTES_A_TEXT = 24 };

// The `texts` are titles and texts in turn, each followed by one character, and `lengths` are theirs in characters. The
// matches are of them all, in order, and are changed. `held` is zeroed scratch space for each term. Write as JSON, for
// each pair: the title's highlights, the snippet's start, end and first match, and its highlights. Return the length.
EXPORT Int cut_snippets(const uint8_t *texts, Int bytes, const Int *lengths, Int text_count, Match *matches, Int numbers,
                        const double *weights, Int terms, int32_t *held, Int held_count, char *written, Int room) {
    const Match *past = matches + numbers / 3;
    Int characters = 0;
    for (Int number = 0; number < text_count; number++) characters += more(lengths[number], 0) + 1;
    if (text_count % 2 || held_count < terms || room < BYTES_A_MATCH * (numbers / 3) + BYTES_A_TEXT * text_count + 2) return MISFIT;
    if (!ends_a_line(texts, bytes) || characters != count_characters(texts, bytes)) return MISFIT;
    char *next = written;
    Cursor cursor = {texts, 0};
    *next++ = '[';
    for (Int number = 0, origin = 0, length; number < text_count; number++, origin += length + 1) {
        const Match *first = matches;
        for (length = more(lengths[number], 0); matches < past && matches->start < origin + length; matches++) {
            matches->start -= origin, matches->end -= origin;
            if (matches->start < 0 || matches->end < matches->start || matches->end > length || (uint32_t)matches->term >= terms) return MISFIT;
        }
        Match bounds = {0, length, 0};
        if (number % 2) {
            Match stretch = best_stretch(first, matches - first, weights, held);
            bounds = cut(&cursor, origin, length, stretch);
            next = write_number(write_number(write_number(next, bounds.start, ','), bounds.end, ','), stretch.start, ',');
        } else {
            *next++ = '[';
        }
        next = write_highlights(first, matches, bounds, next);
        if (number % 2) *next++ = ']';
        *next++ = ',';
    }
    next[-1] = ']';
    return next - written;
}
