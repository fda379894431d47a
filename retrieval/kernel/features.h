// What the occurrences of a query's words say about each of a few documents. `search/ranker/features.py` names them.

enum Feature { BURST, COSINE, COVERAGE, PASSAGE, SENTENCE, LEAD_IN, OF_TITLE, PAIRS, NEAR_PAIRS, FEATURES };
enum { PASSAGE_WIDTH = 130, SENTENCE_WIDTH = 30, LEAD_WIDTH = 40, NEAR_WIDTH = 8 };

// A word of the query. Several terms can stand for it, as its spellings and synonyms do.
typedef struct {
    float weight, burst;
    // How many positions before it the previous word stands in the query, or zero if they are no pair.
    float gap;
} Word;

typedef struct {
    float word, share;
} Spelling;

typedef struct {
    float count, in_title, in_lead, in_window, pairs, near_pairs;
} Tally;

typedef struct {
    const uint64_t *first, *past;
    const Spelling *spellings;
    const Word *words;
    Tally *tallies;
} Document;

INLINE Int place_of(uint64_t found) { return found >> TERM_BITS & ((1 << PLACE_BITS) - 1); }
INLINE Spelling spelling_of(const Document *own, uint64_t found) { return own->spellings[found & ((1 << TERM_BITS) - 1)]; }
INLINE float saturated(float count, float half) { return count / (count + half); }

// Return the best BM25 of any stretch of so many positions.
static float best_window(const Document *own, Int width) {
    double score = 0, best = 0;
    const uint64_t *left = own->first;
    for (const uint64_t *right = own->first; left < own->past;) {
        int enters = right < own->past && place_of(*right) - place_of(*left) < width;
        Spelling spelling = spelling_of(own, enters ? *right++ : *left++);
        float *count = &own->tallies[(Int)spelling.word].in_window, before = saturated(*count, K1);
        *count = larger(*count + (enters ? spelling.share : -spelling.share), 0);
        score += own->words[(Int)spelling.word].weight * (saturated(*count, K1) - before);
        best = score > best ? score : best;
    }
    return best;
}

static void tally_pairs(const Document *own, const uint64_t *at) {
    Int word = spelling_of(own, *at).word;
    Tally *tally = own->tallies + word;
    for (const uint64_t *before = at; before-- > own->first && before + 2 * NEAR_WIDTH >= at;) {
        Int distance = place_of(*at) - place_of(*before), other = spelling_of(own, *before).word;
        if (distance > NEAR_WIDTH || other == word) break;
        if (!distance) continue;
        if (other == word - 1 && own->words[word].gap) tally->pairs += distance <= own->words[word].gap, tally->near_pairs++;
        if (other == word + 1 && own->words[other].gap) own->tallies[other].near_pairs++;
    }
}

static void describe(const Document *own, const float *shape, float mean_length, float *features) {
    const float length = shape[0] / mean_length, norm = larger(shape[1], 1), title = shape[2], text_start = shape[3];
    for (const uint64_t *at = own->first; at < own->past; at++) {
        Spelling spelling = spelling_of(own, *at);
        Tally *tally = own->tallies + (Int)spelling.word;
        tally->count += spelling.share;
        if (place_of(*at) < text_start) tally->in_title += spelling.share;
        if (place_of(*at) < text_start + LEAD_WIDTH) tally->in_lead += spelling.share;
        tally_pairs(own, at);
    }
    features[PASSAGE] = best_window(own, PASSAGE_WIDTH);
    features[SENTENCE] = best_window(own, SENTENCE_WIDTH);
    // Each word is counted at its first occurrence, where its tally is also cleared for the next document.
    for (const uint64_t *at = own->first; at < own->past; at++) {
        Int number = spelling_of(own, *at).word;
        const Tally tally = own->tallies[number];
        const Word word = own->words[number];
        if (!tally.count) continue;
        own->tallies[number] = (Tally){0};
        const float usual = K1 * (0.25f + 0.75f * length), held = tally.count < 1 ? tally.count : 1;
        const float of_pair = number ? (word.weight + own->words[number - 1].weight) / 2 : 0;
        features[BURST] += word.burst * saturated(tally.count, usual);
        features[COSINE] += word.weight * held * (1 + __builtin_logf(larger(tally.count, 1))) / norm;
        features[COVERAGE] += word.weight * held;
        features[LEAD_IN] += word.weight * saturated(tally.in_lead, K1);
        features[OF_TITLE] += word.weight * (tally.in_title < 1 ? tally.in_title : 1) / __builtin_sqrtf(title + 2);
        features[PAIRS] += of_pair * saturated(tally.pairs, usual);
        features[NEAR_PAIRS] += of_pair * saturated(tally.near_pairs, usual);
    }
}

// `found` is sorted, and `tallies` is zeroed scratch space. The counts of `shapes` and `features` are in numbers.
EXPORT Int word_features(const uint64_t *found, Int count, const float *shapes, Int shape_count, const Spelling *spellings,
                         Int spelling_count, const Word *words, Int word_count, Tally *tallies, Int tally_count,
                         double mean_length, float *features, Int room) {
    Int documents = shape_count / SHAPE, word_limit = word_count / 3;
    if (room != documents * FEATURES || tally_count * sizeof(float) < word_limit * sizeof(Tally)) return MISFIT;
    for (Int at = 0; at < spelling_count / 2; at++)
        if (!(spellings[at].word >= 0 && spellings[at].word < word_limit && spellings[at].share > 0)) return MISFIT;
    for (Int at = 0; at < count; at++)
        if ((Int)(found[at] & ((1 << TERM_BITS) - 1)) >= spelling_count / 2 || (at && found[at] < found[at - 1])) return MISFIT;
    __builtin_memset(features, 0, room * sizeof(float));
    for (Document own = {found, found, spellings, words, tallies}; own.first < found + count; own.first = own.past) {
        Int number = *own.first >> (PLACE_BITS + TERM_BITS);
        if (number >= documents) return MISFIT;
        while (own.past < found + count && (Int)(*own.past >> (PLACE_BITS + TERM_BITS)) == number) own.past++;
        describe(&own, shapes + SHAPE * number, mean_length, features + FEATURES * number);
    }
    return 0;
}
