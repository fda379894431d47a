// Cutting blanked texts into chunks and telling the chunks apart, so that Python's analyzer meets each only once.

// A slot of a hash table. It is empty while its length is zero.
typedef struct {
    uint64_t head;
    int32_t length, number;
} Slot;

typedef struct {
    Slot *slots;
    Int mask, count;
    // The distinct chunks, each followed by a space, and where each starts.
    uint8_t *listed;
    Int *starts;
} Catalogue;

// Eight bytes past a chunk's start can always be read.
INLINE uint64_t bytes_at(const uint8_t *text, Int length) {
    uint64_t bytes;
    __builtin_memcpy(&bytes, text, 8);
    return length < 8 ? bytes & (((uint64_t)1 << 8 * length) - 1) : bytes;
}

INLINE int32_t catalogued(Catalogue *own, const uint8_t *chunk, Int length) {
    uint64_t head = bytes_at(chunk, length), hash = head * 0x9E3779B97F4A7C15;
    for (Int at = 8; at < length; at += 8) hash = ((hash >> 29 | hash << 35) ^ bytes_at(chunk + at, length - at)) * 0x9E3779B97F4A7C15;
    for (Int place = (hash ^ hash >> 31) * 0xBF58476D1CE4E5B9 >> 32;; place++) {
        Slot *slot = own->slots + (place & own->mask);
        if (slot->head == head && slot->length == length)
            if (length <= 8 || !__builtin_memcmp(own->listed + own->starts[slot->number] + 8, chunk + 8, length - 8)) return slot->number;
        if (slot->length) continue;
        uint8_t *copy = own->listed + own->starts[own->count];
        __builtin_memcpy(copy, chunk, length), copy[length] = ' ';
        own->starts[own->count + 1] = own->starts[own->count] + length + 1;
        *slot = (Slot){head, length, own->count};
        return own->count++;
    }
}

// The texts end at `ends`, each in a space, and eight more spaces follow the last. Write each chunk's number to
// `stream`, and change `ends` to places in that. `slots` is zeroed, and has a power of two of them. Return how many
// distinct chunks there are, or more than half the slots if those are too few.
EXPORT Int number_chunks(const uint8_t *text, Int length, Int *ends, Int text_count, Slot *slots, Int slot_halves, Int *starts,
                         Int start_count, uint8_t *listed, Int listed_room, int32_t *stream, Int stream_room) {
    const Int slot_count = slot_halves / 2;
    if (slot_count < 2 || slot_count & (slot_count - 1) || start_count < slot_count / 2 + 2 || length > INT32_MAX) return MISFIT;
    if (listed_room < length || 2 * stream_room < length) return MISFIT;
    Catalogue catalogue = {slots, slot_count - 1, 0, listed, starts};
    Int at = starts[0] = 0, count = 0;
    for (Int *end = ends; end < ends + text_count; *end++ = count) {
        if (*end <= at || *end > length - 8 || text[*end - 1] != ' ') return MISFIT;
        for (Int past; at < *end; at = past + 1) {
            if (text[past = at] == ' ') continue;
            while (is_letter(text[past])) past++;
            int is_split = 0;
            if (text[past] != ' ') {
                while (text[past] != ' ') past++;
                is_split = is_hyphenated(text + at, past - at);
            }
            // Each of some hyphenated words stands for itself, so there are far fewer distinct chunks.
            for (Int stop = past; at < past; at = stop + 1) {
                if (is_split) for (stop = at; is_letter(text[stop]);) stop++;
                if (stop > at) stream[count++] = catalogued(&catalogue, text + at, stop - at);
                if (catalogue.count > slot_count / 2) return catalogue.count;
            }
        }
    }
    return catalogue.count;
}

// Write the tokens of a stream of chunks, each of which has the tokens from its start up to the next chunk's. Change
// `ends` from places in the stream to places among the tokens. Return how many there are, even if there is no room.
EXPORT Int expand_chunks(const int32_t *stream, Int count, const Int *starts, Int start_count, Int *ends, Int text_count,
                         int32_t *tokens, Int room) {
    Int total = 0, at = 0;
    for (Int *end = ends; end < ends + text_count; *end++ = total) {
        if (*end > count) return MISFIT;
        for (; at < *end; at++) {
            if (stream[at] < 0 || stream[at] + 1 >= start_count) return MISFIT;
            for (Int token = starts[stream[at]]; token < starts[stream[at] + 1]; token++, total++)
                if (total < room) tokens[total] = token;
        }
    }
    return total;
}
