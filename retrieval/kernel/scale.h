// From the raw features of candidates to their scores. `Scale` in `search/ranker/features.py` gives the reasons.

// The engine's BM25 comes before the features of `features.h`, and the cubes of two of those after them.
enum { BY_WORDS = 1 + FEATURES, WITH_CUBES = BY_WORDS + 2, FEEDBACK_HITS = 20 };
static const double FEEDBACK_SHARPNESS = 1.6;

// The query as one space reads it. A candidate without a vector has NaN for its cosine.
typedef struct {
    BUFFER(const double) cosines;
    Floats vectors;
    // The direction of the best candidates' vectors.
    BUFFER(float) centre;
    double share;
    // Whether its cosines count from the lowest candidate's, and not from zero.
    Int is_stretched;
} Sense;

typedef struct {
    BUFFER(const double) keywords;
    Floats by_words;
    BUFFER(const Sense) senses;
} Candidates;

// What one feature is measured against, and what it is worth.
typedef struct {
    double fitted, low, span, ceiling, weight;
} Measure;

INLINE double raw_of(const Candidates *own, Int row, Int column) {
    return column ? own->by_words.at[FEATURES * row + column - 1] : own->keywords.at[row];
}

INLINE double share_of(double value, double low, double span) {
    double share = (value - low) / span;
    return share < 0 ? 0 : share > 1 ? 1 : share;
}

// Write a candidate's features up to the feedback, and return their sum by the fitted weights.
static double describe_plainly(const Candidates *own, const Measure *measures, Int row, double *features) {
    double sum = 0;
    for (Int at = 0; at < BY_WORDS; at++) features[at] = share_of(raw_of(own, row, at), 0, measures[at].span);
    const double cosine = features[1 + COSINE], passage = features[1 + PASSAGE];
    features[BY_WORDS] = cosine * cosine * cosine, features[BY_WORDS + 1] = passage * passage * passage;
    for (Int at = WITH_CUBES; at < WITH_CUBES + own->senses.count; at++) {
        // A document that has no vector, for its new words or until it is encoded, is not held back for it.
        double value = own->senses.at[at - WITH_CUBES].cosines.at[row];
        features[at] = value != value ? features[0] : share_of(value, measures[at].low, measures[at].span);
    }
    for (Int at = 0; at < WITH_CUBES + own->senses.count; at++) sum += features[at] * measures[at].ceiling * measures[at].fitted;
    return sum;
}

static void set_ranges(const Candidates *own, Measure *measures) {
    const Int count = own->keywords.count, senses = own->senses.count;
    for (Int at = 0; at < WITH_CUBES; at++) {
        measures[at].span = 1e-9;
        for (Int row = 0; at < BY_WORDS && row < count; row++)
            if (raw_of(own, row, at) > measures[at].span) measures[at].span = raw_of(own, row, at);
        measures[at].ceiling = measures[0].span > 1e-9;
    }
    for (Int at = 0; at < senses; at++) {
        const Sense *sense = own->senses.at + at;
        double low = 2, high = -2;
        for (Int row = 0; sense->is_stretched && row < count; row++) {
            if (sense->cosines.at[row] < low) low = sense->cosines.at[row];
            if (sense->cosines.at[row] > high) high = sense->cosines.at[row];
        }
        Measure *plain = measures + WITH_CUBES + at, *fed = plain + senses;
        plain->low = fed->low = high - low > 1e-5 ? low : 0;
        plain->span = high - low > 1e-5 ? high - low : 1, fed->span = 1 - fed->low;
        plain->ceiling = fed->ceiling = sense->share;
    }
    double most = 0;
    for (Int at = 0; at < WITH_CUBES + 2 * senses; at++) most += measures[at].fitted * measures[at].ceiling;
    for (Int at = 0; at < WITH_CUBES + 2 * senses; at++) measures[at].weight = measures[at].fitted / (most > 1e-9 ? most : 1e-9);
}

// The best candidates vote, each by how well it scores without feedback.
static void set_centres(const Candidates *own, const double *logits) {
    Hit hits[FEEDBACK_HITS];
    Heap best = {hits, 0, FEEDBACK_HITS};
    for (Int row = 0; row < own->keywords.count; row++) offer(&best, hit_of(logits[row], row));
    sort_best_first(hits, best.count);
    for (const Sense *sense = own->senses.at; sense < own->senses.at + own->senses.count; sense++) {
        float *centre = sense->centre.at;
        const Int width = sense->centre.count;
        __builtin_memset(centre, 0, width * sizeof *centre);
        for (Int rank = 0; rank < best.count; rank++) {
            const float vote = __builtin_expf(FEEDBACK_SHARPNESS * (logits[doc_of(hits[rank])] - logits[doc_of(hits[0])]));
            for (Int at = 0; at < width; at++) centre[at] += vote * sense->vectors.at[doc_of(hits[rank]) * width + at];
        }
        const float length = larger(__builtin_sqrtf(dot(centre, centre, width)), 1e-12f);
        for (Int at = 0; at < width; at++) centre[at] /= length;
    }
}

// Write the candidates' features and scores. If they are the first, they also set the measures and the centres.
EXPORT Int score_candidates(const Candidates *own, Int are_first, Measure *measures, Int measure_numbers, double *features,
                            Int feature_count, double *scores, Int room) {
    const Int count = own->keywords.count, senses = own->senses.count, width = WITH_CUBES + 2 * senses;
    if (own->by_words.count != FEATURES * count || measure_numbers != 5 * width) return MISFIT;
    if (feature_count != width * count || room < count) return MISFIT;
    for (const Sense *sense = own->senses.at; sense < own->senses.at + senses; sense++)
        if (sense->cosines.count != count || sense->vectors.count != count * sense->centre.count) return MISFIT;
    if (are_first) set_ranges(own, measures);
    for (Int row = 0; row < count; row++) scores[row] = describe_plainly(own, measures, row, features + width * row);
    if (are_first) set_centres(own, scores);
    for (Int row = 0; row < count; row++, features += width) {
        for (Int at = 0; at < senses; at++) {
            const Sense *sense = own->senses.at + at;
            const Measure *measure = measures + WITH_CUBES + senses + at;
            double near = dot(sense->vectors.at + row * sense->centre.count, sense->centre.at, sense->centre.count);
            int has_vector = sense->cosines.at[row] == sense->cosines.at[row];
            features[WITH_CUBES + senses + at] = has_vector ? share_of(near, measure->low, measure->span) : features[0];
        }
        scores[row] = 0;
        for (Int at = 0; at < width; at++) scores[row] += (features[at] *= measures[at].ceiling) * measures[at].weight;
    }
    return 0;
}
