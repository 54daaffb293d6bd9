/*
 * body_reference.c
 *		Looks for the rows that refer to a shared body.
 *
 * A row refers to a body either as one of its listed copies, which is found by its key, or through
 * one of three indexes on body_id.  The worker asks about bodies in the order of their ids, so the
 * keys that it wants in each mailbox rise too.  An index probe for each copy would cost more than
 * all the rest of freeing, so we read ahead, and keep a window on each mailbox and on each of those
 * indexes.  A window's size follows how much of the last one was used, so scattered questions read
 * little that they do not need.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "storage/body_reference.h"
#include "storage/range_scan.h"

/* A window spans this many index entries for each question that the last one answered. */
#define WINDOW_GROWTH 4
#define MAX_WINDOW_ENTRIES 256

/* A prime that is larger than any list, so that steps of this length reach each of its copies. */
#define SCATTER_STEP INT64CONST(2654435761)

static const IndexId body_indexes[] = {INDEX_MESSAGE_BODY, INDEX_FINISHED_BODY,
									   INDEX_PUBLISHED_BODY};

#define NUM_BODY_INDEXES ((int) lengthof(body_indexes))

/* A key under which the snapshot shows a row that refers to a body. */
typedef struct Reference
{
	int64 key;
	int64 body_id;
	BodyUse use;
} Reference;

/* All the references in a range of sequence numbers of one mailbox, or of ids in a body index. */
typedef struct Window
{
	MailboxId mailbox; /* zero for a body index */
	int64 first;
	int64 last;
	int answered; /* zero until the window is first filled */
	int count;
	int capacity;
	Reference *references; /* in order */

	/* Of the lists that begin with this mailbox, the position where a copy was last in use. */
	int likely_copy;
} Window;

struct ReferenceSearch
{
	MemoryContext context;
	int *budget;
	int64 last_id; /* that will be asked about; few of its copies have higher numbers */
	int allowance; /* of entries, for the window that is being filled */
	RangeScan copies;
	HTAB *mailboxes; /* of Window */
	RangeScan indexes[NUM_BODY_INDEXES];
	Window index_windows[NUM_BODY_INDEXES];
};

/*
 * Prepares to search under an MVCC snapshot, reading ahead for the bodies up to that id.  Each
 * index entry that is read is taken from the budget.
 */
ReferenceSearch *
sbmsg_body_reference_open(Store *store, Snapshot snapshot, int64 last_id, int *budget)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "sbmsg references", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	HASHCTL options = {.keysize = sizeof(MailboxId), .entrysize = sizeof(Window), .hcxt = context};
	ReferenceSearch *search = palloc0(sizeof(ReferenceSearch));

	Assert(IsMVCCSnapshot(snapshot));
	search->context = context;
	search->budget = budget;
	search->last_id = last_id;
	search->mailboxes =
		hash_create("sbmsg windows", 64, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	sbmsg_range_scan_open(&search->copies, store, INDEX_MESSAGE_NUMBER, 1, snapshot,
						  &search->allowance);
	for (int i = 0; i < NUM_BODY_INDEXES; i++)
		sbmsg_range_scan_open(&search->indexes[i], store, body_indexes[i], 1, snapshot,
							  &search->allowance);
	MemoryContextSwitchTo(caller);
	return search;
}

/* Returns the use that the row just fetched makes of its body. */
static BodyUse
use_by_row(RangeScan *scan)
{
	IndexCursor *cursor = &scan->cursor;

	return table_tuple_satisfies_snapshot(cursor->table, cursor->row, &scan->dirty) &&
				   !TransactionIdIsValid(scan->dirty.xmax)
			   ? BODY_IN_USE
			   : BODY_IN_FLUX;
}

static void
add_reference(Window *window, Reference reference)
{
	if (window->count == window->capacity)
	{
		window->capacity = Max(2 * window->capacity, WINDOW_GROWTH);
		window->references =
			window->references == NULL
				? palloc(window->capacity * sizeof(Reference))
				: repalloc(window->references, window->capacity * sizeof(Reference));
	}
	window->references[window->count++] = reference;
}

/* Reads the references in the window's range, and cuts that short if the allowance runs out. */
static void
read_references(RangeScan *scan, Window *window)
{
	sbmsg_range_scan_begin(scan, (KeyRange){{window->first}, {window->last}});
	while (sbmsg_range_scan_next(scan))
	{
		RowImage row = {scan->cursor.row->tts_values, scan->cursor.row->tts_isnull};
		int64 key = scan->key.major;
		Reference *latest = window->count > 0 ? &window->references[window->count - 1] : NULL;

		if (latest == NULL || latest->key != key)
		{
			/* A listed copy that has been edited is still under its key, with its own content. */
			int64 body_id = window->mailbox != 0
								? sbmsg_row_number_or(row, COL_MESSAGE_LISTED_BODY_ID, 0)
								: key;

			add_reference(window, (Reference){key, body_id, use_by_row(scan)});
		}
		else if (latest->use != BODY_IN_USE)
			latest->use = use_by_row(scan);
		else if (*scan->budget > 0 && key < window->last)
		{
			/* Each of thousands of subscriptions may have a row with this id, and one is enough. */
			sbmsg_range_scan_begin(scan, (KeyRange){{key + 1}, {window->last}});
		}
		else
		{
			window->last = key;
			return;
		}
	}
	if (!scan->is_finished)
		window->last = scan->key.major - 1;
}

/* Moves a window so that it begins at the key. */
static void
move_window(ReferenceSearch *search, RangeScan *scan, Window *window, int64 key)
{
	MemoryContext caller = MemoryContextSwitchTo(search->context);
	int entries = Min(WINDOW_GROWTH * (window->answered + 1), MAX_WINDOW_ENTRIES);
	int64 stride = 0;

	/* A B-tree scan works through a whole page before it returns, unless it has an upper bound. */
	if (window->answered > 0 && key > window->last)
		stride = (key - window->first) / window->answered;
	window->first = key;
	window->last = Max(key, Min(key + stride * entries, search->last_id));
	window->answered = window->count = 0;

	if (window->mailbox != 0)
	{
		sbmsg_cursor_restart(&scan->cursor);
		sbmsg_range_scan_within(scan, window->mailbox);
	}
	search->allowance = entries;
	read_references(scan, window);
	*search->budget -= 1 + entries - search->allowance;
	Assert(window->last >= key);
	MemoryContextSwitchTo(caller);
}

/* Returns the use that the rows under one key make of a body. */
static BodyUse
use_at(ReferenceSearch *search, RangeScan *scan, Window *window, int64 key, int64 body_id)
{
	int low = 0;
	int high;

	if (window->answered == 0 || key < window->first || key > window->last)
		move_window(search, scan, window, key);
	window->answered++;
	for (high = window->count; low < high;)
	{
		int middle = (low + high) / 2;
		const Reference *reference = &window->references[middle];

		if (reference->key == key)
			return reference->body_id == body_id ? reference->use : BODY_UNUSED;
		if (reference->key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return BODY_UNUSED;
}

static Window *
window_on(ReferenceSearch *search, MailboxId mailbox)
{
	bool found;
	Window *window = hash_search(search->mailboxes, &mailbox, HASH_ENTER, &found);

	if (!found)
		*window = (Window){mailbox};
	return window;
}

/*
 * Subscriptions often finish one after the other, and each releases the body.  Going through the
 * list in order would then pass all the finished ones each time.  So we begin where the last body
 * was found in use, since that subscription is behind, and go on in a scattered order.
 */
static BodyUse
use_by_copies(ReferenceSearch *search, int64 body_id, const MessageKey *copies, int count)
{
	Window *head = window_on(search, copies[0].mailbox);
	int step = (int) (SCATTER_STEP % count);
	int position = head->likely_copy % count;
	BodyUse use = BODY_UNUSED;

	for (int i = 0; i < count; i++, position = (position + step) % count)
	{
		const MessageKey *copy = &copies[position];
		Window *window = position == 0 ? head : window_on(search, copy->mailbox);
		BodyUse found = use_at(search, &search->copies, window, copy->number, body_id);

		if (found == BODY_IN_USE)
		{
			head->likely_copy = position;
			return found;
		}
		use = Max(use, found);
	}
	return use;
}

/* Returns how a body is used, given its listed copies.  It is fastest if the ids come in order. */
BodyUse
sbmsg_body_reference_find(ReferenceSearch *search, int64 body_id, const MessageKey *copies,
						  int copy_count)
{
	BodyUse use = copy_count > 0 ? use_by_copies(search, body_id, copies, copy_count) : BODY_UNUSED;

	for (int i = 0; i < NUM_BODY_INDEXES && use != BODY_IN_USE; i++)
	{
		BodyUse found =
			use_at(search, &search->indexes[i], &search->index_windows[i], body_id, body_id);

		use = Max(use, found);
	}
	return use;
}

/* Ends the search, and frees it. */
void
sbmsg_body_reference_close(ReferenceSearch *search)
{
	for (int i = 0; i < NUM_BODY_INDEXES; i++)
		sbmsg_range_scan_close(&search->indexes[i]);
	sbmsg_range_scan_close(&search->copies);
	MemoryContextDelete(search->context);
}
