// Choosing the best of an array of scores, to any depth.

// A hit is one number, so that a larger one has a higher score or a lower doc id. Scores are never negative, so their
// bits order as whole numbers do, and the processor takes many at once.
typedef uint64_t Hit;
typedef int32_t __attribute__((may_alias)) Bits;

INLINE Hit hit_of(int32_t bits, Int doc) { return (Hit)(uint32_t)bits << 32 | (uint32_t)~doc; }

// Its root is its worst hit. Until it is full it is only a list.
typedef struct {
    Hit *hits;
    Int count, capacity;
} Heap;

INLINE void sink(Hit *hits, Int count, Int at, Hit hit) {
    for (Int child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && hits[child + 1] < hits[child];
        if (hit <= hits[child]) break;
        hits[at] = hits[child];
    }
    hits[at] = hit;
}

static void heapify(Hit *hits, Int count) {
    for (Int at = count / 2 - 1; at >= 0; at--) sink(hits, count, at, hits[at]);
}

INLINE void offer(Heap *heap, Hit hit) {
    if (heap->count < heap->capacity) {
        heap->hits[heap->count++] = hit;
        if (heap->count == heap->capacity) heapify(heap->hits, heap->count);
    } else if (hit > heap->hits[0]) {
        sink(heap->hits, heap->count, 0, hit);
    }
}

static void sort_best_first(Hit *hits, Int count) {
    heapify(hits, count);
    while (count > 1) {
        Hit last = hits[--count];
        hits[count] = hits[0];
        sink(hits, count, 0, last);
    }
}

enum { BLOCK = 64 };

INLINE int32_t best_allowed(const Bits *restrict scores, const Flag *restrict allowed, Int count, Int *total) {
    int32_t most = 0, matches = 0;
    for (Int at = 0; at < count; at++) {
        int32_t score = scores[at] & -(int32_t)allowed[at];
        most = score > most ? score : most;
        matches += score > 0;
    }
    *total += matches;
    return most;
}

// The first pass counts the matches and finds each block's best. Only the best blocks are then read hit by hit.
INLINE Int select_from(const Bits *scores, const Flag *allowed, Int size, Bits *maxima, Heap *found) {
    Int total = 0, blocks = (size + BLOCK - 1) / BLOCK;
    for (Int block = 0, at = 0; block < blocks; block++, at += BLOCK)
        maxima[block] = size - at >= BLOCK ? best_allowed(scores + at, allowed + at, BLOCK, &total)
                                           : best_allowed(scores + at, allowed + at, size - at, &total);
    if (!found->capacity) return total;
    Heap tops = *found;
    for (Int block = 0; block < blocks; block++) offer(&tops, hit_of(maxima[block], block));
    int32_t floor = tops.count == tops.capacity ? more(tops.hits[0] >> 32, 1) : 1;
    for (Int block = 0; block < blocks; block++)
        for (Int doc = block * BLOCK, end = fewer(doc + BLOCK, size); maxima[block] >= floor && doc < end; doc++)
            if (scores[doc] >= floor && allowed[doc]) offer(found, hit_of(scores[doc], doc));
    return total;
}

WIDE static Int select_widely(const Bits *scores, const Flag *allowed, Int size, Bits *maxima, Heap *found) {
    return select_from(scores, allowed, size, maxima, found);
}

// Fill the first of `docs` and `best` with the allowed documents that score above zero. Return how many there are.
EXPORT Int select_best(const Bits *scores, Int size, const Flag *allowed, Int allowed_count, Bits *maxima,
                       Int maxima_count, Int *docs, Int depth, double *best, Int best_count, Int is_wide) {
    if (allowed_count < size || maxima_count * BLOCK < size || best_count < depth) return MISFIT;
    Heap found = {(Hit *)docs, 0, depth};
    Int total = is_wide ? select_widely(scores, allowed, size, maxima, &found)
                        : select_from(scores, allowed, size, maxima, &found);
    sort_best_first(found.hits, found.count);
    for (Int at = 0; at < found.count; at++) best[at] = ((const float *)scores)[docs[at] = (uint32_t)~found.hits[at]];
    return total;
}
