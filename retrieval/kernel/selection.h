// Choosing the best of some scores, to any depth.

// A hit is one number, so that a larger one has a higher score or a lower doc id. Scores are never negative, so their
// bits order as whole numbers do.
typedef uint64_t Hit;
typedef union { float score; uint32_t bits; } Score;

INLINE Hit hit_of(float score, Int doc) { return (Hit)(Score){.score = score}.bits << 32 | (uint32_t)~doc; }
INLINE Int doc_of(Hit hit) { return (uint32_t)~hit; }
INLINE float score_of(Hit hit) { return (Score){.bits = hit >> 32}.score; }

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
