/*
 * ticket.c
 *		Sequence numbers that are promised in one transaction, and used in a later one.
 *
 * An AMQP client is told a scheduled message's number before its transaction commits, and the
 * gateway keeps no transaction open meanwhile.  But a sender must not be free to choose a number,
 * which might be that of somebody else's message.  So it gets the number in a signed ticket.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_control.h"
#include "common/sha2.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"

#include "auth/crypto.h"
#include "auth/ticket.h"
#include "compat.h"

typedef struct Ticket
{
	uint64 number; /* in network byte order */
	uint8 mac[PG_SHA256_DIGEST_LENGTH];
} Ticket;

/* The key is the secret that every cluster has, which outlasts a restart and a failover. */
static Ticket
sign(const Entity *entity, int64 number)
{
	Ticket ticket = {pg_hton64(number)};

	sbmsg_crypto_hmac(GetMockAuthenticationNonce(), MOCK_AUTH_NONCE_LEN,
					  psprintf("sbmsg ticket %u %lld %lld", MyDatabaseId, (long long) entity->id,
							   (long long) number),
					  ticket.mac);
	return ticket;
}

/* Returns a ticket for sending to this entity under a number that has just been drawn. */
bytea *
sbmsg_ticket_make(const Entity *entity, int64 sequence_number)
{
	Ticket ticket = sign(entity, sequence_number);
	bytea *result = palloc(VARHDRSZ + sizeof(Ticket));

	SET_VARSIZE(result, VARHDRSZ + sizeof(Ticket));
	memcpy(VARDATA(result), &ticket, sizeof(Ticket));
	return result;
}

/* The time taken must not tell how much of a guess was right. */
static bool
is_genuine(const Entity *entity, const Ticket *ticket)
{
	Ticket expected = sign(entity, (int64) pg_ntoh64(ticket->number));
	uint8 difference = 0;

	for (int i = 0; i < PG_SHA256_DIGEST_LENGTH; i++)
		difference |= expected.mac[i] ^ ticket->mac[i];
	return difference == 0;
}

/* Returns a ticket's number, or raises an error unless the ticket was made for this entity. */
int64
sbmsg_ticket_read(const Entity *entity, const bytea *ticket)
{
	Ticket given = {0};
	bool has_right_size = VARSIZE_ANY_EXHDR(ticket) == sizeof(Ticket);

	if (has_right_size)
		memcpy(&given, VARDATA_ANY(ticket), sizeof(Ticket));
	if (!has_right_size || !is_genuine(entity, &given))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("sequence number was not reserved for %s \"%s\"",
						sbmsg_entity_kind_name(entity->kind), entity->path),
				 errhint("The entity may have been dropped and created again. Schedule the message anew.")));
	return (int64) pg_ntoh64(given.number);
}
