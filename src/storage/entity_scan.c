/*
 * entity_scan.c
 *		Lists the ids of all entities, a few at a time.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "utils/snapmgr.h"

#include "storage/cursor.h"
#include "storage/entity_scan.h"
#include "storage/row_state.h"

/*
 * Fills "ids" with those of the entities from *next on, in order, and returns how many there are.
 * Entities that a prepared transaction has yet to commit are among them.  It passes at most
 * "max_ids" ids, those of dropped entities included, and sets *next to the one after, or to
 * END_OF_ENTITIES.  The caller must have an active snapshot.
 */
int
sbmsg_entity_scan_ids(Store *store, EntityId *next, EntityId *ids, int max_ids)
{
	SnapshotData any_state;
	IndexCursor cursor;
	EntityId latest = 0;
	int passed = 0;
	int count = 0;

	Assert(max_ids > 0);
	sbmsg_cursor_open(&cursor, store, INDEX_ENTITY_ID,
					  sbmsg_row_any_state_snapshot(store, &any_state));
	sbmsg_cursor_where(&cursor, 1, BTGreaterEqualStrategyNumber, *next);
	*next = END_OF_ENTITIES;
	while (sbmsg_cursor_next(&cursor))
	{
		EntityId id = DatumGetInt64(cursor.row->tts_values[COL_ENTITY_ID]);

		if (id != latest && ++passed > max_ids)
		{
			*next = id;
			break;
		}
		latest = id;

		/*
		 * An update that commits during the scan may put the new version where the scan has been.
		 * Our snapshot still shows the old one, so that counts although it is dead.
		 */
		if ((count == 0 || ids[count - 1] != id) &&
			(!sbmsg_row_is_dead(sbmsg_row_state(cursor.row)) ||
			 table_tuple_satisfies_snapshot(cursor.table, cursor.row, GetActiveSnapshot())))
			ids[count++] = id;
	}
	sbmsg_cursor_close(&cursor);
	return count;
}
