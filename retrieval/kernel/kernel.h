// What the kernel reads. `__init__.py` declares the same structures for Python, in the same order.
//
// Every buffer comes with its length. A function returns `MISFIT` if one is too short, and then has touched nothing
// outside them. The kernel allocates no memory and keeps no state, so any number of threads can call it.
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#define INLINE static inline __attribute__((always_inline))

typedef int64_t Int;
typedef uint8_t Flag;

#define BUFFER(Item) struct { Item *at; Int count; }
typedef BUFFER(const uint8_t) Bytes;
typedef BUFFER(const Flag) Mask;
typedef BUFFER(const Int) Ints;
typedef BUFFER(const int32_t) Shorts;
typedef BUFFER(const float) Floats;

// Sorted strings, each followed by a line break. `heads` has the first bytes of each as a number.
typedef struct {
    Bytes data;
    Ints starts;
    BUFFER(const uint64_t) heads;
} Dictionary;

// Its arrays agree with each other, since they come from one file with a checksum.
typedef struct {
    Dictionary terms, forms;
    // Its documents are from `first_doc` up to `doc_limit`. A posting holds an offset from the first.
    Int first_doc, doc_limit, has_wide_docs, has_wide_counts;
    BUFFER(const void) posting_docs, posting_counts;
    Ints posting_starts, title_starts;
    BUFFER(const uint32_t) title_docs;
    Bytes title_places;
    Ints position_starts;
    BUFFER(const uint32_t) positions;
    Shorts passage_of, passage_rows, form_terms, term_forms, term_form_starts;
    Ints docs;
    // For each row, and then for the end: the first position of its passages.
    BUFFER(const uint32_t) row_starts;
    Floats shapes;
} Segment;

typedef struct {
    const Segment *segment;
    // By document, whether the segment speaks for it.
    Mask live;
    Int is_whole;
} Part;

typedef BUFFER(const Part) Terms;

enum { MISFIT = -1, STRIDE = 16, SHAPE = 4 };

INLINE Int fewer(Int a, Int b) { return a < b ? a : b; }
INLINE Int more(Int a, Int b) { return a > b ? a : b; }
INLINE float larger(float a, float b) { return a > b ? a : b; }

// Whether every document of the parts has a place in their masks, and in an array of this size.
static int fits(const Terms *terms, Int size) {
    for (const Part *part = terms->at; part < terms->at + terms->count; part++)
        if (part->segment->doc_limit > fewer(size, part->live.count)) return 0;
    return 1;
}

#if defined(__x86_64__)
#define WIDE __attribute__((target("avx2")))

// Whether both the processor and the system support AVX2. The caller passes the answer back as `is_wide`.
EXPORT Int has_wide_instructions(void) {
    uint32_t a, b, c, d;
    __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(0), "c"(0));
    if (a < 7) return 0;
    __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(1), "c"(0));
    if ((c >> 27 & 3) != 3) return 0;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & 6) != 6) return 0;
    __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(0));
    return b >> 5 & 1;
}
#else
#define WIDE
EXPORT Int has_wide_instructions(void) { return 0; }
#endif
