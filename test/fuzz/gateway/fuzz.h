/*
 * fuzz.h
 *		What the gateway's fuzzers share.
 */
#ifndef SBMSG_FUZZ_H
#define SBMSG_FUZZ_H

#include "db/query.h"
#include "sql/outbound.h"
#include "wire/sections.h"

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* These take from the front of the input, and make do when it runs out. */
static inline Bytes
draw_bytes(Bytes *input, size_t size)
{
	Bytes drawn = {input->data, MIN(size, input->size)};

	input->data += drawn.size;
	input->size -= drawn.size;
	return drawn;
}

static inline uint64_t
draw(Bytes *input, size_t width)
{
	Bytes drawn = draw_bytes(input, width);
	uint64_t number = 0;

	for (size_t i = 0; i < drawn.size; i++)
		number = number << 8 | drawn.data[i];
	return number;
}

/* A new string of valid UTF-8. */
static inline char *
text_of(Bytes bytes)
{
	return g_utf8_make_valid((const char *) bytes.data, (gssize) bytes.size);
}

static inline bool
same_bytes(Bytes a, Bytes b)
{
	if (a.data == NULL || b.data == NULL)
		return a.data == b.data;
	return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static inline void
check_failure(const Failure *failure)
{
	g_assert(failure->description[0] != '\0' && g_utf8_validate(failure->description, -1, NULL));
}

/* rows.c: a stand-in for the database, in its binary formats. */
#define ROW_SEQUENCE_NUMBER 77

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

extern void check_json_object(Bytes json);
extern PGresult *message_row_new(void);
extern void message_row_set(PGresult *row, const char *column, Bytes value);
extern void message_row_set_int(PGresult *row, const char *column, int64_t value);
extern PGresult *message_row_of_send(const Job *job);

/* round_trip.c: false if the message is refused.  Aborts if it comes back different. */
extern bool check_round_trip(Bytes message);

/* Encodes the row, and aborts unless a client could read the result. */
extern void encode_checked(GByteArray *out, const PGresult *row, OutboundKind kind,
						   Sections *sections);

#endif
