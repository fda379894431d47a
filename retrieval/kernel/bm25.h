// BM25, a window of documents at a time.
//
// Each word has a bound on what it can earn. The bounds of the words that a document holds are summed first, coarsely
// and for 64 documents at once, and that also gives the exact total. Gains are then worked out only where the sum
// reaches the worst hit so far, heaviest word first, and a document is dropped once the other words cannot lift it.
// Gains are floats that are summed as doubles, which is exact, so no score depends on the order or on what was skipped.

static const float K1 = 1.2f, B = 0.75f;
// A term earns a long text this share of its weight, since BM25 all but ignores a word in one.
static const float LONG_SHARE = 0.6f;
static const double SLACK = 1 + 1e-6;

typedef struct {
    const Terms *texts, *fields;
    // By document, its number of terms.
    Floats lengths;
    // It is null if no document is long.
    Set is_long;
    double mean_length;
} Index;

enum Kind { TERM, CHOICE, FIELD, TITLE, PHRASE };

typedef struct {
    Int kind;
    // It belongs to the same choice or phrase as the clause before, unless this is zero.
    Int place;
    double weight;
    // How many of the query's lines of terms are its own.
    Int terms;
    // For a term, the only documents that earn anything. For a choice, those that earn its weight in full.
    Set within;
} Clause;

typedef struct {
    BUFFER(const Clause) clauses;
    Bytes terms;
    Int favours_long;
} Keywords;

// One list of a clause.
typedef struct {
    List list;
    const Slice *within;
    float weight, bound;
    int32_t is_constant, place;
} Source;

// A word of the query, of whose sources a document earns the best. Or a phrase.
typedef struct {
    Source *first, *past;
    // The most that a document can earn from it, and from it with all the lighter groups.
    double bound, with_lighter;
    Int is_single;
    // For a phrase, how many pairs of neighbours it has.
    Int pairs;
} Group;

enum { SLICES = 64, WINDOW = 64 * SLICES, SCRATCH_BYTES = 160, DIGITS = 4 };
_Static_assert(sizeof(Source) + sizeof(Group) + sizeof(Hit) <= SCRATCH_BYTES, "Python allows so much for each source.");

typedef struct {
    const Index *index;
    const Keywords *keywords;
    const Slice *is_long;
    float flat, slope;
    Source *sources, *sources_end;
    Group *groups;
    // The groups' numbers, the phrases' and then the heaviest first.
    Hit *order;
    Int group_count;
    // The window, in slices. The arrays are by place in it, and `held` and those after `sums` are zero between windows.
    Int first, past;
    Slice matched[SLICES], earning[SLICES], held[SLICES];
    // The binary digits of each document's summed bounds, in sixteenths of the worst hit's score.
    Slice sums[DIGITS][SLICES];
    double scores[WINDOW];
    float best[WINDOW];
    uint8_t after[WINDOW], pairs[WINDOW];
} Scorer;

// `lines` is moved past the clause's terms.
static Source *open_clause(const Scorer *scorer, const Part *own, const Clause *clause, const uint8_t **lines, Source *next) {
    const uint8_t *first = *lines;
    for (Int term = 0; term < clause->terms; term++) *lines = line_end(*lines) + 1;
    Source source = {.weight = clause->weight, .is_constant = 1, .place = clause->place};
    if (!(source.weight > 0)) return next;
    if (clause->kind == CHOICE && clause->within.at) {
        source.list = (List){.set = clause->within.at, .past_slice = clause->within.count, .slice = own->segment->first_doc >> 6};
        if (next < scorer->sources_end) *next++ = source;
        return next;
    }
    if (clause->kind <= CHOICE) source.weight = (K1 + 1) * clause->weight, source.is_constant = 0;
    const Terms only = {own, 1};
    EACH_ENTRY(clause->kind == FIELD ? scorer->index->fields : &only, first, *lines) {
        source.list = clause->kind >= TITLE ? titles_of(segment, number) : postings_of(segment, number);
        source.within = clause->kind == FIELD ? part->live.at : clause->within.at;
        if (source.list.count && next < scorer->sources_end) *next++ = source;
    }
    return next;
}

// Find the lists of one segment of texts, and order their groups by what each can earn.
static void open_part(Scorer *scorer, const Part *part) {
    const Clause *clause = scorer->keywords->clauses.at, *end = clause + scorer->keywords->clauses.count;
    const float most_gain = scorer->is_long ? 1 + LONG_SHARE / (K1 + 1) : 1;
    const uint8_t *lines = scorer->keywords->terms.at;
    Source *next = scorer->sources;
    Int count = 0;
    while (clause < end) {
        Group group = {.first = next};
        Int kind = clause->kind, clauses = 0;
        do next = open_clause(scorer, part, clause++, &lines, next), clauses++;
        while (clause < end && clause->place);
        if ((group.past = next) == group.first) continue;
        for (Source *own = group.first; own < next; own++)
            group.bound = larger(group.bound, own->bound = own->is_constant ? own->weight : own->weight * most_gain);
        group.is_single = next - group.first == 1 && kind < TITLE, group.pairs = kind == PHRASE ? clauses - 1 : 0;
        if (kind == PHRASE && !group.pairs) continue;
        scorer->order[count] = hit_of(group.pairs ? __FLT_MAX__ : group.bound, count);
        scorer->groups[count++] = group;
    }
    sort_best_first(scorer->order, scorer->group_count = count);
    for (double sum = 0; count--;) {
        Group *group = scorer->groups + doc_of(scorer->order[count]);
        group->with_lighter = (sum += group->bound) * SLACK;
    }
}

INLINE void earn(Scorer *scorer, const Source *source, Int doc, Int at, int takes_best) {
    float gain = source->weight;
    if (!source->is_constant) {
        float count = count_at(&source->list, at);
        float share = count / (count + (scorer->flat + scorer->slope * scorer->index->lengths.at[doc]));
        gain *= scorer->is_long && holds(scorer->is_long, doc) ? share + LONG_SHARE / (K1 + 1) : share;
    }
    Int place = doc - 64 * scorer->first;
    if (takes_best) scorer->best[place] = larger(gain, scorer->best[place]), scorer->held[place >> 6] |= bit_of(place);
    else scorer->scores[place] += gain;
}

// Add so many sixteenths to the sums of some documents of a slice. Those that reach one are `earning`.
INLINE void add_bound(Scorer *scorer, Int slice, Slice docs, Int units) {
    Slice carry = 0;
    for (Int digit = 0; digit < DIGITS; digit++) {
        const Slice sum = scorer->sums[digit][slice], added = docs & -(Slice)(units >> digit & 1);
        scorer->sums[digit][slice] = sum ^ added ^ carry;
        carry = (sum & added) | (carry & (sum ^ added));
    }
    scorer->matched[slice] |= docs;
    scorer->earning[slice] |= carry | (docs & -(Slice)(units >> DIGITS));
}

INLINE void mark_source(Scorer *scorer, Source *source, double floor) {
    const Int first = scorer->first, past = scorer->past;
    const double share = source->bound * SLACK * (1 << DIGITS);
    const Int units = share < floor * ((1 << DIGITS) - 1) ? (Int)(share / floor) + 1 : 1 << DIGITS;
    skip_to(&source->list, first);
    const List list = source->list;
    const Slice *within = source->within;
    if (list.set) {
        Slice own[SLICES];
        const Int from = list.slice, count = fewer(past, list.past_slice) - from;
        for (Int at = 0; at < count; at++) own[at] = list.set[from - list.first_slice + at];
        for (Int at = 0; within && at < count; at++) own[at] &= within[from + at];
        for (Int at = 0; at < count; at++) add_bound(scorer, from - first + at, own[at], units);
        return;
    }
    for (Int at = list.at, doc; at < list.count && (doc = doc_at(&list, at)) < 64 * past; at++)
        add_bound(scorer, (doc >> 6) - first, within ? bit_of(doc) & within[doc >> 6] : bit_of(doc), units);
}

// Give a source's gains to the `earning` documents. With `takes_best`, also add those to `held`.
INLINE void add_source(Scorer *scorer, Source *given, int takes_best) {
    const Int first = scorer->first, past = scorer->past;
    const Source source = *given;
    const List *list = &source.list;
    Int at = list->at, slice = list->slice;
    if (list->set) {
        for (Int end = fewer(past, list->past_slice); slice < end; slice++) {
            Slice own = list->set[slice - list->first_slice], kept = own & scorer->earning[slice - first];
            for (kept = source.within ? kept & source.within[slice] : kept; kept; kept &= kept - 1)
                earn(scorer, &source, 64 * slice + lowest(kept), place_in(own, kept, at), takes_best);
            at += size_of(own);
        }
    } else {
        for (Int doc; at < list->count && (doc = doc_at(list, at)) < 64 * past; at++)
            if (holds(scorer->earning, doc - 64 * first) && (!source.within || holds(source.within, doc)))
                earn(scorer, &source, doc, at, takes_best);
    }
    given->list.at = at, given->list.slice = slice;
}

#define EACH_SLICE for (Int slice = 0, slices = scorer->past - scorer->first; slice < slices; slice++)
#define EACH_PLACE(set, place) \
    EACH_SLICE for (Slice left = (set), place; left && (place = 64 * slice + lowest(left), 1); left &= left - 1)

// Runs its body for each time that a title of the window has a term of one of a phrase's words.
#define EACH_IN_TITLES(word)                                                                          \
    for (Source *own = (word); own < group->past && own->place == (word)->place; own++)                 \
        for (Int at = own->list.at, place; at < own->list.count && (place = doc_at(&own->list, at) - start) < width; at++)

// A title earns by the fourth power of the share of the query's neighbouring pairs that it holds, so that a part of the
// row earns very little. That makes no document a match.
static void add_phrase(Scorer *scorer, const Group *group, const Slice *wanted) {
    const Int start = 64 * scorer->first, width = 64 * (scorer->past - scorer->first);
    uint8_t *after = scorer->after, *pairs = scorer->pairs;
    for (Source *own = group->first; own < group->past; own++) skip_to(&own->list, scorer->first);
    for (Source *word = group->first, *next = word; word < group->past; word = next) {
        while (next < group->past && next->place == word->place) next++;
        if (next == group->past || next->place != word->place + 1) continue;
        Int marks = 0;
        EACH_IN_TITLES(word) after[place] = own->list.segment->title_places.at[own->list.counts + at] + 1, marks++;
        if (!marks) continue;
        EACH_IN_TITLES(next) {
            if (!after[place] || after[place] != own->list.segment->title_places.at[own->list.counts + at]) continue;
            pairs[place]++, after[place] = 0, scorer->held[place >> 6] |= bit_of(place);
        }
        if (marks > 32) __builtin_memset(after, 0, width);
        else EACH_IN_TITLES(word) after[place] = 0;
    }
    EACH_PLACE(scorer->held[slice], place) {
        double share = (double)pairs[place] / group->pairs;
        if (holds(wanted, place)) scorer->scores[place] += (float)(group->first->weight * (share * share) * (share * share));
        pairs[place] = 0;
    }
    EACH_SLICE scorer->earning[slice] |= scorer->held[slice] & wanted[slice], scorer->held[slice] = 0;
}

INLINE void add_group(Scorer *scorer, const Group *group) {
    if (group->is_single) return add_source(scorer, group->first, 0);
    for (Source *source = group->first; source < group->past; source++) add_source(scorer, source, 1);
    EACH_PLACE(scorer->held[slice], place) scorer->scores[place] += scorer->best[place], scorer->best[place] = 0;
    EACH_SLICE scorer->held[slice] = 0;
}

// Fill `matched`, and leave in `earning` the allowed documents that may reach the `floor`, with their scores.
INLINE void score_window(Scorer *scorer, const Slice *allowed, double floor) {
    const Group *groups = scorer->groups, *end = groups + scorer->group_count;
    Slice any = 0;
    EACH_SLICE scorer->matched[slice] = scorer->earning[slice] = 0;
    for (Int digit = 0; digit < DIGITS; digit++) EACH_SLICE scorer->sums[digit][slice] = 0;
    for (const Group *group = groups; group < end; group++) {
        if (group->pairs && group->with_lighter >= floor) add_phrase(scorer, group, allowed);
        for (Source *source = group->first; !group->pairs && source < group->past; source++) mark_source(scorer, source, floor);
    }
    EACH_SLICE any |= scorer->earning[slice] &= allowed[slice];
    EACH_PLACE(scorer->earning[slice], place) __builtin_prefetch(scorer->index->lengths.at + 64 * scorer->first + place);
    for (Int at = 0; any && at < scorer->group_count; at++) {
        const Group *group = groups + doc_of(scorer->order[at]);
        if (group->pairs) continue;
        if (group->with_lighter < floor) {
            EACH_PLACE(scorer->earning[slice], place) {
                int is_near = scorer->scores[place] * SLACK + group->with_lighter >= floor;
                scorer->scores[place] = is_near ? scorer->scores[place] : 0;
                scorer->earning[slice] ^= (Slice)!is_near << (place & 63);
            }
            any = 0;
            EACH_SLICE any |= scorer->earning[slice];
        }
        if (any) add_group(scorer, group);
    }
}

// Return a slice's documents that are from `first` up to `past`.
INLINE Slice between(Int slice, Int first, Int past) {
    Slice from = first > 64 * slice ? -bit_of(first) : ~(Slice)0;
    return past < 64 * (slice + 1) ? from & (bit_of(past) - 1) : from;
}

INLINE Int rank_part(Scorer *scorer, const Part *part, const Slice *allowed, Heap *found, Slice *matches) {
    const Int first_doc = part->segment->first_doc, doc_limit = part->segment->doc_limit, end = (doc_limit + 63) >> 6;
    Int total = 0;
    for (scorer->first = first_doc >> 6; scorer->first < end; scorer->first = scorer->past) {
        Slice own[SLICES], any = 0;
        scorer->past = fewer(scorer->first + SLICES, end);
        for (Int slice = scorer->first; slice < scorer->past; slice++)
            any |= own[slice - scorer->first] = allowed[slice] & between(slice, first_doc, doc_limit);
        if (!any) continue;
        int is_full = found->count == found->capacity;
        score_window(scorer, own, !is_full ? 0 : found->count ? score_of(found->hits[0]) : __DBL_MAX__);
        EACH_PLACE(scorer->earning[slice], place) {
            if (found->capacity && holds(scorer->matched, place)) offer(found, hit_of(scorer->scores[place], 64 * scorer->first + place));
            scorer->scores[place] = 0;
        }
        EACH_SLICE {
            total += size_of(scorer->matched[slice] & own[slice]);
            if (matches) matches[scorer->first + slice] |= scorer->matched[slice] & own[slice];
        }
    }
    return total;
}

WIDE static Int rank_widely(Scorer *scorer, const Part *part, const Slice *allowed, Heap *found, Slice *matches) {
    return rank_part(scorer, part, allowed, found, matches);
}

// Return whether all that the scorer will read is there. `scratch` takes `SCRATCH_BYTES` for each list that it may open.
static int prepare(Scorer *scorer, const Index *index, const Keywords *keywords, uint8_t *scratch, Int bytes) {
    Int size = index->lengths.count, room = bytes / SCRATCH_BYTES, needed = 0, lines = 0;
    if (!fits(index->texts, size) || !fits(index->fields, size)) return 0;
    if (index->is_long.at && 64 * index->is_long.count < size) return 0;
    for (Int at = 0; at < keywords->terms.count; at++) lines += keywords->terms.at[at] == '\n';
    for (const Clause *own = keywords->clauses.at; own < keywords->clauses.at + keywords->clauses.count; own++) {
        if (own->terms < 0 || (lines -= own->terms) < 0 || (own->within.at && 64 * own->within.count < size)) return 0;
        needed += own->terms * (own->kind == FIELD ? index->fields->count : 1);
    }
    __builtin_memset(scorer, 0, sizeof *scorer);
    scorer->index = index, scorer->keywords = keywords, scorer->is_long = keywords->favours_long ? index->is_long.at : NULL;
    scorer->flat = K1 * (1 - B), scorer->slope = K1 * B / index->mean_length;
    scorer->sources_end = (scorer->sources = (Source *)scratch) + room;
    scorer->order = (Hit *)((scorer->groups = (Group *)scorer->sources_end) + room);
    return needed <= room;
}

// Fill the first of `docs` and `best` with the best allowed matches, and add all those to `matches` unless it is null.
// Return how many there are.
EXPORT Int rank_matches(const Index *index, const Keywords *keywords, uint8_t *scratch, Int bytes, const Slice *allowed,
                        Int slices, Slice *matches, Int match_slices, Int *docs, Int depth, double *best, Int room, Int is_wide) {
    Scorer scorer;
    Int size = index->lengths.count, total = 0;
    if (!prepare(&scorer, index, keywords, scratch, bytes) || room < depth) return MISFIT;
    if (64 * slices < size || (matches && 64 * match_slices < size)) return MISFIT;
    Heap found = {(Hit *)docs, 0, depth};
    for (const Part *part = index->texts->at; part < index->texts->at + index->texts->count; part++) {
        open_part(&scorer, part);
        if (!scorer.group_count) continue;
        total += is_wide ? rank_widely(&scorer, part, allowed, &found, matches) : rank_part(&scorer, part, allowed, &found, matches);
    }
    sort_best_first(found.hits, found.count);
    for (Int at = 0; at < found.count; at++) best[at] = score_of(found.hits[at]), docs[at] = doc_of(found.hits[at]);
    return total;
}

INLINE void score_part(Scorer *scorer, const Part *part, const Int *docs, Int count, double *scores) {
    for (Int at = 0, last = INT64_MAX; at < count; at++) {
        if (docs[at] < part->segment->first_doc || docs[at] >= part->segment->doc_limit) continue;
        if (docs[at] >> 6 <= last >> 6) open_part(scorer, part);
        Slice wanted = 0;
        Int next = at;
        scorer->past = (scorer->first = (last = docs[at]) >> 6) + 1;
        for (; next < count && docs[next] >> 6 == scorer->first; next++) wanted |= bit_of(docs[next]);
        score_window(scorer, (Slice[]){wanted &= between(scorer->first, part->segment->first_doc, part->segment->doc_limit)}, 0);
        for (; at < next; at++)
            if (wanted & scorer->matched[0] & bit_of(docs[at])) scores[at] = (float)scorer->scores[docs[at] & 63];
        at--;
        for (; wanted; wanted &= wanted - 1) scorer->scores[lowest(wanted)] = 0;
    }
}

WIDE static void score_widely(Scorer *scorer, const Part *part, const Int *docs, Int count, double *scores) {
    score_part(scorer, part, docs, count, scores);
}

// Write the scores of a few documents. It is quickest if they ascend.
EXPORT Int score_docs(const Index *index, const Keywords *keywords, uint8_t *scratch, Int bytes, const Int *docs, Int count,
                      double *scores, Int room, Int is_wide) {
    Scorer scorer;
    if (!prepare(&scorer, index, keywords, scratch, bytes) || room < count) return MISFIT;
    __builtin_memset(scores, 0, count * sizeof *scores);
    for (const Part *part = index->texts->at; part < index->texts->at + index->texts->count; part++) {
        if (is_wide) score_widely(&scorer, part, docs, count, scores);
        else score_part(&scorer, part, docs, count, scores);
    }
    return 0;
}
