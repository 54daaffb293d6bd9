/*
 * message_id.c
 *		The ids of messages whose senders gave none.
 *
 * Duplicate detection must know a generated id wherever its message has been
 * stored in the meantime.  So the id says it itself: its first half is arbitrary,
 * and its second half follows from the first and from the number that the send
 * returned, which every copy keeps.  Whoever sends such an id again makes a
 * message with another number, for which the id is like any that a sender gave.
 *
 * The first half is the id's seed, and is all that a message's row stores of it.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"

#include "model/message_id.h"

#define HALF_LENGTH (GENERATED_ID_LENGTH / 2)

/*
 * Writes GENERATED_ID_LENGTH digits.  Stored ids depend on the hash function.
 * Hash partitioning does too, so it is the same in all versions and byte orders.
 */
static void
spell_id(char *digits, uint64 random, int64 number)
{
	uint64 halves[] = {pg_hton64(random),
					   pg_hton64(hash_bytes_uint32_extended(0, random) ^ (uint64) number)};

	hex_encode((const char *) halves, sizeof(halves), digits);
}

/* Returns the id with this seed, of the message that was sent under this number. */
text *
sbmsg_message_id_spell(uint64 seed, int64 enqueued_sequence_number)
{
	text *id = palloc(VARHDRSZ + GENERATED_ID_LENGTH);

	SET_VARSIZE(id, VARHDRSZ + GENERATED_ID_LENGTH);
	spell_id(VARDATA(id), seed, enqueued_sequence_number);
	return id;
}

/*
 * Makes an id for the message that is being sent under this number.
 *
 * It needs to be unique, not secret.  Each backend counts its seeds up from a random one, so its
 * ids lie together in the indexes of history and duplicate detection.
 */
text *
sbmsg_message_id_generate(int64 enqueued_sequence_number)
{
	static uint64 seed;

	while (seed == 0)
	{
		if (!pg_strong_random(&seed, sizeof(seed)))
			elog(ERROR, "could not generate random values");
	}
	return sbmsg_message_id_spell(seed++, enqueued_sequence_number);
}

/*
 * Returns the seed of an id, which must be detoasted, if it was generated for the message that was
 * sent under this number.  Otherwise returns zero.
 */
uint64
sbmsg_message_id_seed(const text *id, int64 enqueued_sequence_number)
{
	const char *digits = VARDATA_ANY(id);
	char expected[GENERATED_ID_LENGTH];
	uint64 seed = 0;

	if (VARSIZE_ANY_EXHDR(id) != GENERATED_ID_LENGTH)
		return 0;

	/* Whatever is no digit reads as some digit, and then fails the comparison. */
	for (int i = 0; i < HALF_LENGTH; i++)
		seed = seed << 4 | ((digits[i] >= 'a' ? digits[i] - 'a' + 10 : digits[i]) & 0xF);
	spell_id(expected, seed, enqueued_sequence_number);
	return memcmp(digits, expected, GENERATED_ID_LENGTH) == 0 ? seed : 0;
}
