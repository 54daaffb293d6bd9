/*
 * index.c
 *		Finding the rules that could match a message or fail on it.
 *
 * A "term" is the hash of a property's name and a value.  A rule is filed
 * under the sorted terms of all the equalities that it requires, as a path in
 * a trie; a choice among equalities gives it several paths.  A message follows
 * the paths that its own sorted terms spell, so rules that share an equality
 * are still told apart by their others.
 *
 * A rule is also filed under each way in which it could fail (see
 * requirements.h).  A rule with no equality is a candidate for every message.
 *
 * All of this is one hash table, keyed by hashes alone.  A collision can only
 * add candidates, which the caller evaluates anyway.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "rules/requirements.h"
#include "rules/rule.h"

/* A rule's further choices are left to evaluation, to bound its entries. */
#define MAX_PATH_LENGTH 16
#define MAX_PATHS_PER_EQUALITY 16

#define ROOT_KEY 0

/*
 * The key is that of a path; of a property and a class, for the rules that
 * expect that class; or of a property alone, for the rules that need it.
 * Every property that the index mentions has an entry.
 */
typedef struct Entry
{
	uint64 key;
	int last_posting;		 /* counted from 1; 0 if no rule is filed here */
	uint16 expected_classes; /* of a property: a bit for each */
	bool has_longer_paths;
	char status;
} Entry;

StaticAssertDecl(NUM_VALUE_CLASSES <= 16, "expected_classes needs a bit for each class");
StaticAssertDecl(SOURCE_USER < 32, "an index's sources need a bit for each");

#define SH_PREFIX entries
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE uint64
#define SH_KEY key
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* A link in the list of the rules filed under one key. */
typedef struct Posting
{
	int rule;
	int previous;
} Posting;

struct RuleIndex
{
	MemoryContext context;
	List *owners;		   /* by rule number */
	List *unfiled;		   /* the numbers of the rules that are always candidates */
	List *needed;		   /* the key of each property that some rule needs */
	uint32 sources;		   /* a bit for each Source that some rule reads */
	entries_hash *entries; /* NULL until a rule is filed */
	Posting *postings;
	int num_postings;
	int max_postings;
};

/* One message's way through the index. */
typedef struct Search
{
	const RuleIndex *index;
	List *found;	/* rule numbers */
	List *failures; /* the entries collected for an unexpected type */
	uint64 *names;	/* the keys of its properties that the index mentions */
	uint64 *terms;
	int num_names;
	int num_terms;
} Search;

static uint64
system_key(Source source)
{
	return hash_bytes_uint32_extended(source, 0);
}

static uint64
property_key(const Reference *property)
{
	return property->source == SOURCE_USER ? property->name.hash : system_key(property->source);
}

static uint64
expectation_key(uint64 property, ValueClass expected)
{
	return hash_bytes_uint32_extended(expected, property);
}

static int
compare_keys(const void *left, const void *right)
{
	uint64 a = *(const uint64 *) left;
	uint64 b = *(const uint64 *) right;

	return (a > b) - (a < b);
}

/* Returns how many are left. */
static int
sort_unique(uint64 *keys, int count)
{
	qsort(keys, count, sizeof(uint64), compare_keys);
	return (int) qunique(keys, count, sizeof(uint64), compare_keys);
}

/* Returns an empty index, which lives and grows in the current memory context. */
RuleIndex *
sbmsg_rule_index_create(void)
{
	RuleIndex *index = palloc0(sizeof(RuleIndex));

	index->context = CurrentMemoryContext;
	return index;
}

/* The entry stays in place only until the next call. */
static Entry *
enter(RuleIndex *index, uint64 key)
{
	bool found;
	Entry *entry;

	if (index->entries == NULL)
	{
		index->entries = entries_create(index->context, 8, NULL);
		index->max_postings = 8;
		index->postings = MemoryContextAlloc(index->context, sizeof(Posting) * index->max_postings);
	}
	entry = entries_insert(index->entries, key, &found);
	if (!found)
		*entry = (Entry){.key = key, .status = entry->status};
	return entry;
}

static Entry *
enter_property(RuleIndex *index, const Reference *property)
{
	index->sources |= 1U << property->source;
	return enter(index, property_key(property));
}

/* Files the newest rule under the entry. */
static void
post(RuleIndex *index, Entry *entry)
{
	int rule = list_length(index->owners) - 1;

	if (entry->last_posting != 0 && index->postings[entry->last_posting - 1].rule == rule)
		return;
	if (index->num_postings == index->max_postings)
	{
		index->postings = repalloc(index->postings, sizeof(Posting) * index->max_postings * 2);
		index->max_postings *= 2;
	}
	index->postings[index->num_postings++] = (Posting){rule, entry->last_posting};
	entry->last_posting = index->num_postings;
}

static void
file_path(RuleIndex *index, uint64 *terms, int count)
{
	uint64 key = ROOT_KEY;

	count = sort_unique(terms, count);
	for (int i = 0; i < count - 1; i++)
	{
		key = hash_combine64(key, terms[i]);
		enter(index, key)->has_longer_paths = true;
	}
	post(index, enter(index, hash_combine64(key, terms[count - 1])));
}

/* The choices to file the rule under, and how many paths they make. */
static List *
affordable_choices(const List *choices, int *num_paths)
{
	List *chosen = NIL;
	int longest = 1;
	ListCell *cell;

	*num_paths = 1;
	foreach(cell, choices)
	{
		int length = list_length(lfirst(cell));

		if ((int64) *num_paths * length > (int64) Max(longest, length) * MAX_PATHS_PER_EQUALITY)
			continue;
		chosen = lappend(chosen, lfirst(cell));
		*num_paths *= length;
		longest = Max(longest, length);
		if (list_length(chosen) == MAX_PATH_LENGTH)
			break;
	}
	return chosen;
}

/* A path for every way of taking one equality from each choice. */
static void
file_choices(RuleIndex *index, const List *all_choices)
{
	int num_paths;
	List *choices = affordable_choices(all_choices, &num_paths);

	for (int path = 0; path < num_paths; path++)
	{
		uint64 terms[MAX_PATH_LENGTH];
		int digits = path;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < list_length(choices); i++)
		{
			const List *choice = list_nth(choices, i);
			const Equality *equality = list_nth(choice, digits % choice->length);

			digits /= choice->length;
			terms[i] =
				sbmsg_value_hash(equality->value, enter_property(index, &equality->property)->key);
		}
		file_path(index, terms, list_length(choices));
	}
}

static void
file_failures(RuleIndex *index, const Requirements *requirements)
{
	ListCell *cell;

	foreach(cell, requirements->expectations)
	{
		const Expectation *expectation = lfirst(cell);
		Entry *property = enter_property(index, expectation->property);

		property->expected_classes |= 1 << expectation->expected;
		post(index, enter(index, expectation_key(property->key, expectation->expected)));
	}
	foreach(cell, requirements->needed)
	{
		Entry *property = enter_property(index, lfirst(cell));

		if (property->last_posting == 0)
			index->needed = lappend(index->needed,
									memcpy(palloc(sizeof(uint64)), &property->key, sizeof(uint64)));
		post(index, property);
	}
}

/*
 * Files a rule under what a message needs to match it.  The index keeps no pointer to the rule; a
 * search returns the owner in its place.
 */
void
sbmsg_rule_index_add(RuleIndex *index, const Rule *rule, void *owner)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch;
	Requirements requirements;

	if (rule->matches_none)
		return;

	scratch = AllocSetContextCreate(caller, "sbmsg rule analysis", ALLOCSET_SMALL_SIZES);
	MemoryContextSwitchTo(scratch);
	requirements = sbmsg_rule_requirements(rule);

	MemoryContextSwitchTo(index->context);
	index->owners = lappend(index->owners, owner);
	if (requirements.choices == NIL)
		index->unfiled = lappend_int(index->unfiled, list_length(index->owners) - 1);
	file_failures(index, &requirements);

	MemoryContextSwitchTo(scratch);
	if (requirements.choices != NIL)
		file_choices(index, requirements.choices);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static const Entry *
look_up(const Search *search, uint64 key)
{
	return entries_lookup(search->index->entries, key);
}

static void
collect(Search *search, const Entry *entry)
{
	const Posting *postings = search->index->postings;

	for (int posting = entry->last_posting; posting != 0; posting = postings[posting - 1].previous)
		search->found = lappend_int(search->found, postings[posting - 1].rule);
}

static void
collect_once(Search *search, const Entry *entry)
{
	if (entry->last_posting == 0 || list_member_ptr(search->failures, entry))
		return;
	search->failures = lappend(search->failures, unconstify(Entry *, entry));
	collect(search, entry);
}

/*
 * A message may spell one name in several letter cases, and a rule may read
 * any of them, so each counts on its own.
 */
static void
note_value(Search *search, const Entry *property, Value value)
{
	search->names[search->num_names++] = property->key;
	search->terms[search->num_terms++] = sbmsg_value_hash(value, property->key);
	for (ValueClass expected = 0; expected < NUM_VALUE_CLASSES; expected++)
	{
		if ((property->expected_classes & (1 << expected)) != 0 &&
			!sbmsg_class_includes(expected, value.kind))
			collect_once(search, look_up(search, expectation_key(property->key, expected)));
	}
}

static void
note_properties(Search *search, RuleInput *input)
{
	uint32 sources = search->index->sources;
	const PropertySet *set =
		(sources & (1U << SOURCE_USER)) != 0 ? sbmsg_input_properties(input) : NULL;
	int num_user = set != NULL ? set->count : 0;

	search->names = palloc(sizeof(uint64) * (NUM_SYSTEM_SOURCES + num_user));
	search->terms = palloc(sizeof(uint64) * (NUM_SYSTEM_SOURCES + num_user));
	for (Source source = 0; source < NUM_SYSTEM_SOURCES; source++)
	{
		if ((sources & (1U << source)) != 0)
			note_value(search, look_up(search, system_key(source)),
					   sbmsg_system_value(input, source));
	}
	for (int i = 0; i < num_user; i++)
	{
		const Entry *property = look_up(search, set->items[i].name.hash);

		if (property != NULL)
			note_value(search, property, sbmsg_property_value(set, &set->items[i]));
	}
	search->num_names = sort_unique(search->names, search->num_names);
	search->num_terms = sort_unique(search->terms, search->num_terms);
}

static void
collect_for_missing(Search *search)
{
	ListCell *cell;

	foreach(cell, search->index->needed)
	{
		const uint64 *key = lfirst(cell);

		if (bsearch(key, search->names, search->num_names, sizeof(uint64), compare_keys) == NULL)
			collect(search, look_up(search, *key));
	}
}

static void
follow_paths(Search *search, uint64 key, int first_term)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	for (int i = first_term; i < search->num_terms; i++)
	{
		const Entry *entry = look_up(search, hash_combine64(key, search->terms[i]));

		if (entry == NULL)
			continue;
		collect(search, entry);
		if (entry->has_longer_paths)
			follow_paths(search, entry->key, i + 1);
	}
}

/*
 * Returns a new list of the owners of all rules that could match the message or fail on it, in the
 * order that they were added.  The caller must still evaluate each of those rules.
 */
List *
sbmsg_rule_index_candidates(const RuleIndex *index, RuleInput *input)
{
	Search search = {.index = index};
	List *owners = NIL;
	ListCell *cell;

	if (index->entries != NULL)
	{
		note_properties(&search, input);
		collect_for_missing(&search);
		follow_paths(&search, ROOT_KEY, 0);
	}
	search.found = list_concat(search.found, index->unfiled);
	list_sort(search.found, list_int_cmp);

	foreach(cell, search.found)
	{
		void *owner = list_nth(index->owners, lfirst_int(cell));

		if (owners == NIL || owner != llast(owners))
			owners = lappend(owners, owner);
	}
	list_free(search.found);
	return owners;
}
