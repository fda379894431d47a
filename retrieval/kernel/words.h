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

enum { MOST_EDITS = 30 };

// An automaton for the words near one (Wu and Manber 1992), in which a swap of neighbours is one edit. After so many
// characters are read, a bit says that they are within so many edits of a start of the wanted word. Only starts of
// nearly the same length can be, so the bits count from `most` characters short of it.
typedef struct {
    Int length, most;
    // The wanted characters come after `MOST_EDITS + 1` zeros.
    uint32_t wanted[LONGEST + 3 * MOST_EDITS + 4], read[LONGEST + 1];
    uint64_t equal[LONGEST + 2], within[LONGEST + 2][MOST_EDITS + 1];
} Speller;

// Take in the character that was read at `depth`. Return whether any word that goes on from there can be near enough.
INLINE int extend(Speller *speller, Int depth, Int most) {
    const uint32_t *wanted = speller->wanted + MOST_EDITS + 1 + depth - most;
    const uint64_t *before = speller->within[depth];
    uint64_t equal = 0, *after = speller->within[depth + 1];
    for (Int at = 0; at <= 2 * most; at++) equal |= (uint64_t)(wanted[at] == speller->read[depth]) << at;
    const uint64_t swapped = depth ? equal << 1 & speller->equal[depth - 1] >> 1 : 0;
    const Int longest = fewer(speller->length - depth - 1 + most, 2 * most);
    const uint64_t real = longest < 0 ? 0 : ((uint64_t)2 << longest) - 1;
    speller->equal[depth] = equal, after[0] = before[0] & equal;
    for (Int edits = 1; edits <= most; edits++) {
        const uint64_t edited = before[edits - 1] | before[edits - 1] >> 1 | after[edits - 1] << 1;
        after[edits] = ((before[edits] & equal) | edited | (depth ? speller->within[depth - 1][edits - 1] & swapped : 0)) & real;
    }
    return after[most] != 0;
}

INLINE int is_whole_at(const Speller *speller, Int depth) {
    const Int bit = speller->length - depth + speller->most;
    return bit >= 0 && bit <= 2 * speller->most && speller->within[depth][speller->most] >> bit & 1;
}

// The words within `edits` of one, or with `as_prefix` those that have such a start.
typedef struct {
    // It ends in a line break, and the words share so many of its bytes.
    Bytes word;
    Int shared, edits, as_prefix;
} Pattern;

INLINE int is_sound_pattern(const Pattern *own) {
    return ends_a_line(own->word.at, own->word.count) && own->shared >= 0 && own->shared < own->word.count &&
           own->edits >= 0 && own->edits <= MOST_EDITS;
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
    const Int most = pattern->edits, as_prefix = pattern->as_prefix;
    Int count = 0, known = 0;
    if (as_prefix && !most && pattern->shared == pattern->word.count - 1) {
        for (Int number = first; number < end; number++) found[count] = number, count += is_word(forms, number);
        return count;
    }
    for (Int number = first; pattern->shared && number < end; number += 8) __builtin_prefetch(forms->heads.at + number);
    Speller speller;
    __builtin_memset(speller.wanted, 0, sizeof speller.wanted);
    for (speller.length = 0, speller.most = most; *word != '\n' && speller.length < LONGEST; speller.length++)
        speller.wanted[MOST_EDITS + 1 + speller.length] = next_character(&word);
    for (Int edits = 0; edits <= most; edits++) speller.within[0][edits] = (((uint64_t)2 << fewer(edits, speller.length)) - 1) << most;
    for (Int number = first; number < end;) {
        // Most forms are left within their first letters, which `heads` has in far less memory.
        uint8_t head[HEAD_BYTES];
        for (Int byte = 0; byte < HEAD_BYTES; byte++) head[byte] = forms->heads.at[number] >> 8 * (HEAD_BYTES - 1 - byte);
        const uint8_t *start = forms->heads.at[number] & 0x8080808080808080 ? forms->data.at + forms->starts.at[number] : head, *at = start;
        Int depth = 0, is_near = 0, is_far = 0;
        while (*at != '\t' && !is_far && !is_near && depth < LONGEST) {
            if (at == head + HEAD_BYTES - 1) at = (start = forms->data.at + forms->starts.at[number]) + HEAD_BYTES - 1;
            uint32_t character = next_character(&at);
            if (depth >= known || character != speller.read[depth]) {
                speller.read[depth] = character;
                is_far = !(most == 1 ? extend(&speller, depth, 1) : most == 2 ? extend(&speller, depth, 2) : extend(&speller, depth, most));
                known = depth + !is_far;
            }
            depth++;
            is_near = as_prefix && is_whole_at(&speller, depth);
        }
        if (!is_far && is_whole_at(&speller, depth) && is_word(forms, number)) found[count++] = number;
        number = is_far ? past_prefix(forms, number, at - start, end) : number + 1;
    }
    return count;
}

EXPORT Int find_forms(const Segment *segment, const Pattern *pattern, Int *found, Int room) {
    return is_sound_pattern(pattern) && room >= segment->forms.heads.count ? forms_like(segment, pattern, found) : MISFIT;
}
