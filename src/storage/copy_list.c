/*
 * copy_list.c
 *		The keys of the copies that a shared body was stored with.
 *
 * The copies of a message have neighbouring numbers, and often lie in neighbouring entities.  So
 * each key is stored as its difference from the one before, which usually takes two bytes: first
 * that of the mailbox, then that of the number.  The first key is compared with mailbox zero and
 * the body's id.
 *
 * A difference has its sign in its lowest bit.  It is written seven bits to a byte, lowest first,
 * with the high bit set in every byte but the last.  Lists are dumped as they are, so this format
 * must stay readable.
 */
#include "postgres.h"

#include "compat.h"
#include "storage/copy_list.h"

#define MAX_DIFFERENCE_BYTES 10
#define MORE_BYTES 0x80

static uint8 *
write_difference(uint8 *next, int64 difference)
{
	uint64 bits = difference < 0 ? ~((uint64) difference << 1) : (uint64) difference << 1;

	for (; bits >= MORE_BYTES; bits >>= 7)
		*next++ = (uint8) (bits | MORE_BYTES);
	*next++ = (uint8) bits;
	return next;
}

/* Returns the list of these keys, in the current memory context. */
bytea *
sbmsg_copy_list_encode(int64 body_id, const MessageKey *keys, int count)
{
	bytea *list = palloc(VARHDRSZ + (Size) count * 2 * MAX_DIFFERENCE_BYTES);
	uint8 *next = (uint8 *) VARDATA(list);
	MessageKey previous = {0, body_id};

	for (int i = 0; i < count; i++)
	{
		next = write_difference(next, keys[i].mailbox - previous.mailbox);
		next = write_difference(next, keys[i].number - previous.number);
		previous = keys[i];
	}
	SET_VARSIZE(list, next - (uint8 *) list);
	return list;
}

/* Adds the next difference to a value.  Returns false if the list ends in the middle of it. */
static inline bool
read_difference(const uint8 **next, const uint8 *end, int64 *value)
{
	uint64 bits = 0;

	for (int shift = 0; shift < 64 && *next < end; shift += 7)
	{
		uint8 byte = *(*next)++;

		bits |= (uint64) (byte & ~MORE_BYTES) << shift;
		if ((byte & MORE_BYTES) == 0)
		{
			*value = (int64) ((uint64) *value + ((bits & 1) != 0 ? ~(bits >> 1) : bits >> 1));
			return true;
		}
	}
	return false;
}

/*
 * Returns the keys of a detoasted list, in the current memory context, and sets their count.
 * Returns NULL if the list is malformed.
 */
MessageKey *
sbmsg_copy_list_decode(int64 body_id, const bytea *list, int *count)
{
	const uint8 *next = (const uint8 *) VARDATA_ANY(list);
	const uint8 *end = next + VARSIZE_ANY_EXHDR(list);
	MessageKey *keys = palloc((end - next) / 2 * sizeof(MessageKey));
	MessageKey key = {0, body_id};

	for (*count = 0; next < end; (*count)++)
	{
		if (!read_difference(&next, end, &key.mailbox) || !read_difference(&next, end, &key.number))
			return NULL;
		keys[*count] = key;
	}
	return keys;
}
