// BM25 over every document at once. It adds term by term, so a sum is the same however the segments lie.

static const float K1 = 1.2f;
// A term earns a long text this share of its weight, since BM25 all but ignores a word in one.
static const float LONG_SHARE = 0.6f;

typedef struct {
    // By document. `is_long` is null if none is.
    Floats length_norms;
    Mask is_long;
    const Terms *terms, *fields;
} Index;

enum Kind { TERM, CHOICE, FIELD, TITLE, PHRASE };

typedef struct {
    Int kind;
    // It belongs to the same choice or phrase as the clause before, unless this is zero.
    Int place;
    double weight;
    // Where its terms are in the query's list of them.
    Int first, past;
    Mask within;
} Clause;

// Arrays by document. The kernel leaves all but `scores` zeroed.
typedef struct {
    BUFFER(float) scores, best;
    BUFFER(Flag) marks, pairs;
} Workspace;

typedef struct {
    const Index *index;
    const uint8_t *listed;
    const Flag *is_long;
    Int size;
    float *scores, *best;
    Flag *marks, *pairs;
} Scorer;

#define EACH_TERM(terms, clause) EACH_ENTRY(terms, scorer->listed + (clause)->first, scorer->listed + (clause)->past)

// The flags are constants wherever this is called, so each use gets a loop of its own without a branch.
INLINE void add_postings(const float *norms, const Segment *segment, Int number, float weight, const Flag *within,
                         const Flag *is_long, int is_narrow, int takes_best, float *restrict scores) {
    const uint16_t *docs = segment->posting_docs.at;
    const uint8_t *counts = segment->posting_counts.at;
    const Int first_doc = segment->first_doc;
    EACH_IN(segment->posting_starts, at) {
        Int doc = is_narrow ? first_doc + docs[at] : posted_doc(segment, at);
        float count = is_narrow ? counts[at] : posted_count(segment, at);
        float gain = count / (count + norms[doc]);
        gain = (is_long ? gain + is_long[doc] * (LONG_SHARE / (K1 + 1)) : gain) * weight;
        if (takes_best) scores[doc] = larger(gain, scores[doc]);
        else if (!within || within[doc]) scores[doc] += gain;
    }
}

// Add a clause's gains to the scores, or with `takes_best` keep the larger. Return how many postings there were.
INLINE Int add_term(const Scorer *scorer, const Clause *clause, int takes_best, float *scores) {
    const float weight = (K1 + 1) * clause->weight, *norms = scorer->index->length_norms.at;
    const Flag *within = clause->within.at;
    Int postings = 0;
    EACH_TERM(scorer->index->terms, clause) {
        postings += segment->posting_starts.at[number + 1] - segment->posting_starts.at[number];
        if (scorer->is_long || segment->has_wide_docs || segment->has_wide_counts)
            add_postings(norms, segment, number, weight, within, scorer->is_long, 0, takes_best, scores);
        else if (within) add_postings(norms, segment, number, weight, within, NULL, 1, takes_best, scores);
        else add_postings(norms, segment, number, weight, NULL, NULL, 1, takes_best, scores);
    }
    return postings;
}

// Each document earns the best of the clauses from `first` up to `past`.
INLINE void add_choice(const Scorer *scorer, const Clause *first, const Clause *past) {
    float *restrict best = scorer->best, *restrict scores = scorer->scores;
    Int postings = 0, size = scorer->size;
    for (const Clause *clause = first; clause < past; clause++) {
        const Flag *restrict holders = clause->within.at;
        const float weight = clause->weight;
        postings += holders ? size : add_term(scorer, clause, 1, best);
        for (Int doc = 0; holders && doc < size; doc++) best[doc] = larger(weight * holders[doc], best[doc]);
    }
    // A pass over all documents takes eight at once, and needs no second look in the dictionaries.
    if (postings > size / 16) {
        for (Int doc = 0; doc < size; doc++) scores[doc] += best[doc], best[doc] = 0;
        return;
    }
    for (const Clause *clause = first; clause < past; clause++)
        EACH_TERM(scorer->index->terms, clause) EACH_IN(segment->posting_starts, at) {
            Int doc = posted_doc(segment, at);
            scores[doc] += best[doc], best[doc] = 0;
        }
}

static void add_field(const Scorer *scorer, const Clause *clause) {
    EACH_TERM(scorer->index->fields, clause) EACH_IN(segment->posting_starts, at) {
        Int doc = posted_doc(segment, at);
        if (part->live.at[doc]) scorer->scores[doc] += (float)clause->weight;
    }
}

#define EACH_IN_TITLES(clause) \
    EACH_TERM(scorer->index->terms, clause) EACH_IN(segment->title_starts, at) \
        for (Int doc = segment->title_docs.at[at]; doc >= 0; doc = -1)

// A title earns the weight once, however many of the terms it holds, and however often.
static void add_title(const Scorer *scorer, const Clause *clause) {
    EACH_IN_TITLES(clause) {
        scorer->scores[doc] += scorer->marks[doc] ? 0 : (float)clause->weight;
        scorer->marks[doc] = 1;
    }
    EACH_IN_TITLES(clause) scorer->marks[doc] = 0;
}

// The clauses are the query's words in order. A title earns by the fourth power of the share of their neighbouring
// pairs that it holds, so that a part of the row earns very little.
static void add_phrase(const Scorer *scorer, const Clause *first, const Clause *past) {
    Flag *after = scorer->marks, *pairs = scorer->pairs;
    for (const Clause *word = first; word + 1 < past; word++) {
        EACH_IN_TITLES(word) after[doc] = segment->title_places.at[at] + 1;
        EACH_IN_TITLES(word + 1) if (after[doc] && after[doc] == segment->title_places.at[at]) pairs[doc]++, after[doc] = 0;
        __builtin_memset(after, 0, scorer->size);
    }
    for (const Clause *word = first + 1; word < past; word++) EACH_IN_TITLES(word) {
        if (!pairs[doc]) continue;
        double share = (double)pairs[doc] / (past - first - 1);
        if (scorer->scores[doc] > 0) scorer->scores[doc] += first->weight * (share * share) * (share * share);
        pairs[doc] = 0;
    }
}

INLINE void score_clauses(const Scorer *scorer, const Clause *clause, const Clause *end) {
    for (const Clause *past; clause < end; clause = past) {
        for (past = clause + 1; past < end && past->place;) past++;
        switch (clause->kind) {
            case TERM: add_term(scorer, clause, 0, scorer->scores); break;
            case CHOICE: add_choice(scorer, clause, past); break;
            case FIELD: add_field(scorer, clause); break;
            case TITLE: add_title(scorer, clause); break;
            case PHRASE: add_phrase(scorer, clause, past); break;
        }
    }
}

WIDE static void score_widely(const Scorer *scorer, const Clause *clause, const Clause *end) {
    score_clauses(scorer, clause, end);
}

// Write every document's score to the workspace, deleted documents included.
EXPORT Int score_all(const Index *index, const Clause *clauses, Int count, const uint8_t *listed, Int length,
                     Int favour_long, const Workspace *space, Int is_wide) {
    Int size = index->length_norms.count;
    Int room = fewer(fewer(space->scores.count, space->best.count), fewer(space->marks.count, space->pairs.count));
    if (room < size || !fits(index->terms, size) || !fits(index->fields, size)) return MISFIT;
    if ((index->is_long.at && index->is_long.count < size) || (length && !ends_a_line(listed, length))) return MISFIT;
    for (const Clause *own = clauses; own < clauses + count; own++)
        if (own->first < 0 || own->past > length || (own->within.at && own->within.count < size)) return MISFIT;
    Scorer scorer = {index, listed, favour_long ? index->is_long.at : NULL, size,
                     space->scores.at, space->best.at, space->marks.at, space->pairs.at};
    __builtin_memset(scorer.scores, 0, size * sizeof(float));
    if (is_wide) score_widely(&scorer, clauses, clauses + count);
    else score_clauses(&scorer, clauses, clauses + count);
    return 0;
}
