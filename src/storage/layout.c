/*
 * layout.c
 *		What a backend remembers of a table, to write rows with little set-up.
 *
 * The executor opens every index and compiles its predicate for each call, which
 * costs more than the write.  We read the definitions once instead, and again
 * whenever the table's relcache entry is invalidated, as it is when an index
 * comes or goes.  While one is being built concurrently, its state changes
 * without that, so then the executor does the work.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "nodes/primnodes.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "storage/layout.h"

typedef struct Layout
{
	uint64 version;
	MemoryContext context;
	Indexing indexing;
	TupleDesc *prefixes; /* by their number of columns; made on first use */
} Layout;

static Layout layouts[NUM_TABLES];

static bool
read_predicate(List *predicate, int *required_column)
{
	const NullTest *test = list_length(predicate) == 1 && IsA(linitial(predicate), NullTest) ? linitial(predicate) : NULL;

	*required_column = -1;
	if (test != NULL && test->nulltesttype == IS_NOT_NULL && !test->argisrow && IsA(test->arg, Var))
		*required_column = castNode(Var, test->arg)->varattno - 1;
	return predicate == NIL || *required_column >= 0;
}

static bool
read_index(Oid oid, PlainIndex *plain)
{
	Relation index = index_open(oid, AccessShareLock);
	Form_pg_index form = index->rd_index;
	bool is_plain = index->rd_rel->relam == BTREE_AM_OID && form->indisvalid && form->indisready &&
					form->indimmediate && !form->indisexclusion && form->indnatts <= MAX_PLAIN_COLUMNS;

	*plain = (PlainIndex){oid, form->indisunique, form->indnatts};
	for (int i = 0; is_plain && i < form->indnatts; i++)
	{
		plain->columns[i] = form->indkey.values[i] - 1;
		is_plain = plain->columns[i] >= 0;
	}
	is_plain = is_plain && read_predicate(RelationGetIndexPredicate(index), &plain->required_column);
	index_close(index, AccessShareLock);
	return is_plain;
}

static Layout *
layout_of(TableId id, Relation table)
{
	Layout *layout = &layouts[id];
	uint64 version = sbmsg_catalog_version();
	Indexing *indexing = &layout->indexing;
	List *indexes;

	if (likely(layout->version == version))
		return layout;

	if (layout->context == NULL)
		layout->context = AllocSetContextCreate(CacheMemoryContext, "sbmsg table layout", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(layout->context);
	layout->prefixes = MemoryContextAllocZero(layout->context, RelationGetNumberOfAttributes(table) * sizeof(TupleDesc));

	indexes = RelationGetIndexList(table);
	*indexing = (Indexing){list_length(indexes) <= MAX_PLAIN_INDEXES, list_length(indexes)};
	for (int i = 0; indexing->is_plain && i < indexing->count; i++)
		indexing->is_plain = read_index(list_nth_oid(indexes, i), &indexing->indexes[i]);
	layout->version = version;
	return layout;
}

Indexing
sbmsg_layout_indexing(TableId id, Relation table)
{
	return layout_of(id, table)->indexing;
}

static TupleDesc
prefix_of(Layout *layout, TupleDesc whole, int count)
{
	if (layout->prefixes[count] == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(layout->context);
		TupleDesc prefix = CreateTemplateTupleDesc(count);

		for (int column = 1; column <= count; column++)
			TupleDescCopyEntry(prefix, (AttrNumber) column, whole, (AttrNumber) column);
		layout->prefixes[count] = prefix;
		MemoryContextSwitchTo(caller);
	}
	return layout->prefixes[count];
}

/*
 * Leaves off the nulls at the end, as if those columns had been added later, so
 * that neither we nor a reader has to step through them.  That would change their
 * value if one really was added later, with a default.
 */
HeapTuple
sbmsg_layout_form_row(TableId id, Relation table, const Datum *values, const bool *nulls)
{
	TupleDesc descriptor = RelationGetDescr(table);
	int count = descriptor->natts;

	if (descriptor->constr == NULL || descriptor->constr->missing == NULL)
	{
		while (count > 1 && nulls[count - 1])
			count--;
	}
	if (count < descriptor->natts)
		descriptor = prefix_of(layout_of(id, table), descriptor, count);
	return heap_form_tuple(descriptor, unconstify(Datum *, values), unconstify(bool *, nulls));
}
