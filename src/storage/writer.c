/*
 * writer.c
 *		Forms the rows of one table, and makes their index entries.
 *
 * The executor would open every index and compile its predicate for each call, which costs more
 * than the write.  So each backend reads a table's index definitions once, and again whenever the
 * table's relcache entry is invalidated, as it is when an index comes or goes.  We leave the work
 * to the executor if an index is not a plain one, or is being built concurrently, since the state
 * of such an index changes without an invalidation.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "nodes/primnodes.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "storage/catalog.h"
#include "storage/writer.h"

#define MAX_PLAIN_INDEXES 8
#define MAX_PLAIN_COLUMNS 4
#define MAX_REQUIRED_COLUMNS 2

/* A B-tree on bare columns, of all rows or of those where some columns are set. */
typedef struct PlainIndex
{
	Oid oid;
	bool is_unique;
	int column_count;
	int columns[MAX_PLAIN_COLUMNS]; /* these count from zero */
	int required_count;
	int required_columns[MAX_REQUIRED_COLUMNS];
} PlainIndex;

typedef struct Indexing
{
	bool is_plain; /* otherwise it takes the executor, and the rest is unset */
	int count;
	PlainIndex indexes[MAX_PLAIN_INDEXES];
} Indexing;

/* What a backend remembers of a table, until sbmsg_catalog_version() changes. */
typedef struct Layout
{
	uint64 version;
	MemoryContext context;
	Indexing indexing;
	TupleDesc *prefixes; /* by their number of columns; made on first use */
} Layout;

/* What one call has set up to write to a table. */
struct Writer
{
	TableId id;
	Relation table;
	MemoryContext context;
	TupleTableSlot *new_rows[MAX_ROWS_AT_ONCE]; /* made on first need */
	Indexing indexing;
	Relation indexes[MAX_PLAIN_INDEXES]; /* opened on first need */
	EState *executor;					 /* these two are set if the indexing is not plain */
	ResultRelInfo *target;
};

static Layout layouts[NUM_TABLES];

/* Returns false unless each clause of the predicate is of the form "column IS NOT NULL". */
static bool
read_predicate(List *predicate, PlainIndex *plain)
{
	ListCell *cell;

	foreach(cell, predicate)
	{
		const NullTest *test = lfirst(cell);

		if (plain->required_count == MAX_REQUIRED_COLUMNS || !IsA(test, NullTest) ||
			test->nulltesttype != IS_NOT_NULL || test->argisrow || !IsA(test->arg, Var) ||
			castNode(Var, test->arg)->varattno <= 0)
			return false;
		plain->required_columns[plain->required_count++] = castNode(Var, test->arg)->varattno - 1;
	}
	return true;
}

static inline bool
belongs_in(const PlainIndex *index, RowImage image)
{
	for (int i = 0; i < index->required_count; i++)
	{
		if (image.nulls[index->required_columns[i]])
			return false;
	}
	return true;
}

/* Returns false if the index is not a plain one. */
static bool
read_index(Oid oid, PlainIndex *plain)
{
	Relation index = index_open(oid, AccessShareLock);
	Form_pg_index form = index->rd_index;
	bool is_plain = index->rd_rel->relam == BTREE_AM_OID && form->indisvalid && form->indisready &&
					form->indimmediate && !form->indisexclusion &&
					form->indnatts <= MAX_PLAIN_COLUMNS;

	*plain = (PlainIndex){oid, form->indisunique, form->indnatts};
	for (int i = 0; is_plain && i < form->indnatts; i++)
	{
		plain->columns[i] = form->indkey.values[i] - 1;
		is_plain = plain->columns[i] >= 0;
	}
	is_plain = is_plain && read_predicate(RelationGetIndexPredicate(index), plain);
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
		layout->context =
			AllocSetContextCreate(CacheMemoryContext, "sbmsg table layout", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(layout->context);
	layout->prefixes = MemoryContextAllocZero(
		layout->context, RelationGetNumberOfAttributes(table) * sizeof(TupleDesc));

	indexes = RelationGetIndexList(table);
	*indexing = (Indexing){list_length(indexes) <= MAX_PLAIN_INDEXES, list_length(indexes)};
	for (int i = 0; indexing->is_plain && i < indexing->count; i++)
		indexing->is_plain = read_index(list_nth_oid(indexes, i), &indexing->indexes[i]);
	layout->version = version;
	return layout;
}

/* Returns a descriptor of the first "count" columns. */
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
 * Leaves off the nulls at the end, as if those columns had been added after the row was written, so
 * that neither we nor a reader has to step through them.  If some column really was added later
 * with a default, an absent value would read as that default, so then we write them all.
 */
static HeapTuple
form_short_tuple(TableId id, Relation table, RowImage image)
{
	TupleDesc descriptor = RelationGetDescr(table);
	int count = descriptor->natts;

	if (descriptor->constr == NULL || descriptor->constr->missing == NULL)
	{
		while (count > 1 && image.nulls[count - 1])
			count--;
	}
	if (count < descriptor->natts)
		descriptor = prefix_of(layout_of(id, table), descriptor, count);
	return heap_form_tuple(descriptor, image.values, image.nulls);
}

/* Sets up to write to a table, which must be locked for that.  The writer lives in the context. */
Writer *
sbmsg_writer_open(TableId id, Relation table, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Writer *writer = palloc0(sizeof(Writer));

	Assert(CheckRelationLockedByMe(table, RowExclusiveLock, true));
	writer->id = id;
	writer->table = table;
	writer->context = context;
	writer->indexing = layout_of(id, table)->indexing;
	if (!writer->indexing.is_plain)
	{
		writer->executor = CreateExecutorState();
		MemoryContextSwitchTo(writer->executor->es_query_cxt);
		writer->target = makeNode(ResultRelInfo);
		InitResultRelInfo(writer->target, table, 0, NULL, 0);
		ExecOpenIndices(writer->target, false);
	}
	MemoryContextSwitchTo(caller);
	return writer;
}

/*
 * Forms a row, given in the table's order of columns, in the writer's slot at that position.  The
 * tuple is in the current memory context, so the caller must clear the slot before that is reset.
 */
TupleTableSlot *
sbmsg_writer_form_row(Writer *writer, int position, RowImage image)
{
	TupleTableSlot **slot = &writer->new_rows[position];

	/* Closing stops at the first slot that was never made. */
	Assert(position < MAX_ROWS_AT_ONCE &&
		   (position == 0 || writer->new_rows[position - 1] != NULL));
	if (*slot == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->context);

		*slot = MakeSingleTupleTableSlot(RelationGetDescr(writer->table), &TTSOpsHeapTuple);
		MemoryContextSwitchTo(caller);
	}
	return ExecStoreHeapTuple(form_short_tuple(writer->id, writer->table, image), *slot, true);
}

/*
 * Makes the index entries of a row that has just been stored.  "only_summarizing" is for an update
 * after which only indexes such as BRIN need one.
 */
void
sbmsg_writer_index_row(Writer *writer, TupleTableSlot *row, RowImage image, bool only_summarizing)
{
	if (!writer->indexing.is_plain)
	{
		ExecInsertIndexTuplesCompat(writer->target, row, writer->executor, only_summarizing);
		ResetPerTupleExprContext(writer->executor);
		return;
	}
	Assert(!only_summarizing);
	for (int i = 0; i < writer->indexing.count; i++)
	{
		const PlainIndex *index = &writer->indexing.indexes[i];
		Datum key[MAX_PLAIN_COLUMNS];
		bool key_nulls[MAX_PLAIN_COLUMNS];

		if (!belongs_in(index, image))
			continue;
		for (int part = 0; part < index->column_count; part++)
		{
			key[part] = image.values[index->columns[part]];
			key_nulls[part] = image.nulls[index->columns[part]];
		}
		if (writer->indexes[i] == NULL)
			writer->indexes[i] = index_open(index->oid, RowExclusiveLock);
		index_insert(writer->indexes[i], key, key_nulls, &row->tts_tid, writer->table,
					 index->is_unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, NULL);
	}
}

/* Frees a writer.  The indexes are unlocked, since the table's lock keeps them from changing. */
void
sbmsg_writer_close(Writer *writer)
{
	for (int i = 0; i < MAX_ROWS_AT_ONCE && writer->new_rows[i] != NULL; i++)
		ExecDropSingleTupleTableSlot(writer->new_rows[i]);
	for (int i = 0; i < MAX_PLAIN_INDEXES; i++)
	{
		if (writer->indexes[i] != NULL)
			index_close(writer->indexes[i], RowExclusiveLock);
	}
	if (writer->target != NULL)
	{
		ExecCloseIndices(writer->target);
		FreeExecutorState(writer->executor);
	}
	pfree(writer);
}
