// Looking in a segment's dictionaries, for one string or for those within a few edits of it.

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

// Return the first string that is not below some bytes. With `past_all`, return the first after all that start with them.
static Int first_from(const Dictionary *dictionary, const uint8_t *wanted, Int length, int past_all) {
    uint64_t head = 0;
    Int low = 0;
    for (Int at = 0; at < HEAD_BYTES; at++) head = head << 8 | (at < length ? wanted[at] : past_all ? 0xFF : 0);
    for (Int high = dictionary->heads.count; low < high;) {
        Int middle = (low + high) / 2;
        Int order = (dictionary->heads.at[middle] > head) - (dictionary->heads.at[middle] < head);
        if (!order) {
            Int own = length_at(dictionary, middle);
            order = __builtin_memcmp(dictionary->data.at + dictionary->starts.at[middle], wanted, fewer(own, length));
            order = order ? order : past_all ? -1 : own - length;
        }
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

// Return the number of a string, or -1.
static Int find(const Dictionary *dictionary, const uint8_t *wanted, Int length) {
    Int number = first_from(dictionary, wanted, length, 0);
    if (number == dictionary->heads.count || length_at(dictionary, number) != length) return -1;
    return __builtin_memcmp(dictionary->data.at + dictionary->starts.at[number], wanted, length) ? -1 : number;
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

// The words within `edits` of one, or with `as_prefix` those that have such a start.
typedef struct {
    // It ends in a line break, and the words share so many of its bytes.
    Bytes word;
    Int shared, edits, as_prefix;
} Pattern;

INLINE int is_sound_pattern(const Pattern *own) {
    return ends_a_line(own->word.at, own->word.count) && own->shared >= 0 && own->shared < own->word.count && own->edits >= 0;
}

// An overlay, which is a whole identifier or a pair of characters, is no word of the text.
INLINE int is_word(const Dictionary *forms, Int number) {
    const uint8_t *end = forms->data.at + forms->starts.at[number + 1] - 1;
    return end[-2] != '\t' || end[-1] != '+';
}

// List a pattern's forms, and return how many there are. There must be room for all of the segment's.
// Sorted strings are a tree of prefixes, and a branch is left as soon as it is too far off.
static Int forms_like(const Segment *segment, const Pattern *pattern, Int *found) {
    const Dictionary *forms = &segment->forms;
    const uint8_t *word = pattern->word.at;
    const Int first = first_from(forms, word, pattern->shared, 0), end = first_from(forms, word, pattern->shared, 1);
    const Int most = fewer(pattern->edits, LONGEST), as_prefix = pattern->as_prefix;
    Int count = 0, known = 0;
    if (as_prefix && !most && pattern->shared == pattern->word.count - 1) {
        for (Int number = first; number < end; number++) found[count] = number, count += is_word(forms, number);
        return count;
    }
    Speller speller;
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
        if (!is_far && (is_near || speller.edits[depth][speller.length] <= most) && is_word(forms, number)) found[count++] = number;
        number = is_far ? past_prefix(forms, number, at - start, end) : number + 1;
    }
    return count;
}

EXPORT Int find_forms(const Segment *segment, const Pattern *pattern, Int *found, Int room) {
    return is_sound_pattern(pattern) && room >= segment->forms.heads.count ? forms_like(segment, pattern, found) : MISFIT;
}
