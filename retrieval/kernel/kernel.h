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
// A set of documents has a bit for each, and 64 of those make a slice.
typedef uint64_t Slice;

#define BUFFER(Item) struct { Item *at; Int count; }
typedef BUFFER(const uint8_t) Bytes;
typedef BUFFER(const Slice) Set;
typedef BUFFER(const Int) Ints;
typedef BUFFER(const int32_t) Numbers;
typedef BUFFER(const uint32_t) Starts;
typedef BUFFER(const float) Floats;

// Sorted strings, each followed by a line break. `heads` has the first bytes of each as a number.
typedef struct {
    Bytes data;
    Starts starts;
    BUFFER(const uint64_t) heads;
} Dictionary;

// Its arrays agree with each other, since they come from one file with a checksum. `inversion.h` writes them.
typedef struct {
    Dictionary terms, forms;
    // Its documents are from `first_doc` up to `doc_limit`. A listed one is an offset from the first.
    Int first_doc, doc_limit, has_wide_docs, has_wide_counts;
    // By term, `count_starts` is into `counts`. `doc_starts` is into `sets` for a common term, and else into `listed`.
    Starts count_starts, doc_starts;
    BUFFER(const void) counts, listed;
    Set sets;
    Starts title_starts;
    BUFFER(const void) title_docs;
    Bytes title_places;
    // By form, `position_starts` counts the positions of the forms before it, and `low_starts` is into `lows`.
    // `high_starts` is into `runs` for a common form, and else into `highs`.
    Starts position_starts, low_starts, high_starts;
    BUFFER(const uint16_t) lows, highs;
    Starts runs;
    Numbers passage_of, passage_rows, form_terms, term_forms;
    Starts term_form_starts;
    Ints docs;
    // For each row, and then for the end: the first position of its passages.
    Starts row_starts;
    Floats shapes;
} Segment;

typedef struct {
    const Segment *segment;
    // The documents that the segment speaks for, and whether those are all that it holds.
    Set live;
    Int is_whole;
} Part;

typedef BUFFER(const Part) Terms;

enum { MISFIT = -1, STRIDE = 16, SHAPE = 4 };

INLINE Int fewer(Int a, Int b) { return a < b ? a : b; }
INLINE Int more(Int a, Int b) { return a > b ? a : b; }
INLINE float larger(float a, float b) { return a > b ? a : b; }
INLINE Int size_of(Slice slice) { return __builtin_popcountll(slice); }
INLINE Int lowest(Slice slice) { return __builtin_ctzll(slice); }
INLINE Slice bit_of(Int doc) { return (Slice)1 << (doc & 63); }
INLINE int holds(const Slice *set, Int doc) { return set[doc >> 6] >> (doc & 63) & 1; }

// Whether every document of the parts has a place in their sets, and among so many documents.
static int fits(const Terms *terms, Int size) {
    for (const Part *part = terms->at; part < terms->at + terms->count; part++)
        if (part->segment->doc_limit > fewer(size, 64 * part->live.count)) return 0;
    return 1;
}

#if defined(__x86_64__)
#define WIDE __attribute__((target("avx2,popcnt")))

// Whether both the processor and the system support AVX2 and POPCNT. The caller passes the answer back as `is_wide`.
EXPORT Int has_wide_instructions(void) {
    uint32_t a, b, c, d;
    __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(0), "c"(0));
    if (a < 7) return 0;
    __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(1), "c"(0));
    if ((c >> 27 & 3) != 3 || !(c >> 23 & 1)) return 0;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & 6) != 6) return 0;
    __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(0));
    return b >> 5 & 1;
}
#else
#define WIDE
EXPORT Int has_wide_instructions(void) { return 0; }
#endif
