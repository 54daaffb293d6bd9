/*
 * message_id.c
 *		The ids of messages whose senders gave none.
 *
 * Duplicate detection must know a generated id wherever its message has been
 * stored in the meantime.  So the id says it itself: its first half is random,
 * and its second half follows from the first and from the number that the send
 * returned, which every copy keeps.  Whoever sends such an id again makes a
 * message with another number, for which the id is like any that a sender gave.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"

#include "routing/message_id.h"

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

/*
 * Makes an id for the message that is being sent under this number.
 *
 * It needs to be unique, not secret.  The generator is our own and strongly
 * seeded, since setseed() and fork() can repeat the shared ones.
 */
text *
sbmsg_message_id_generate(int64 enqueued_sequence_number)
{
	static pg_prng_state generator;
	static bool seeded;
	char digits[GENERATED_ID_LENGTH];

	if (!seeded && !pg_prng_strong_seed(&generator))
		elog(ERROR, "could not generate random values");
	seeded = true;
	spell_id(digits, pg_prng_uint64(&generator), enqueued_sequence_number);
	return cstring_to_text_with_len(digits, GENERATED_ID_LENGTH);
}

/*
 * Was the id, which must be detoasted, generated for the message that was sent under this number?
 */
bool
sbmsg_message_id_is_generated(const text *id, int64 enqueued_sequence_number)
{
	char first_half[HALF_LENGTH + 1] = {0};
	char expected[GENERATED_ID_LENGTH];

	if (VARSIZE_ANY_EXHDR(id) != GENERATED_ID_LENGTH)
		return false;
	memcpy(first_half, VARDATA_ANY(id), HALF_LENGTH);
	spell_id(expected, strtou64(first_half, NULL, 16), enqueued_sequence_number);
	return memcmp(VARDATA_ANY(id), expected, GENERATED_ID_LENGTH) == 0;
}
