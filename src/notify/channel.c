/*
 * channel.c
 *		The names of the channels on which listeners are notified.
 *
 * PostgreSQL lets any role LISTEN on any channel, and a notification tells an
 * entity's path and when it has messages.  So a name ends in a tag that nobody can
 * work out, and only a caller of sb.listen() learns it.
 */
#include "postgres.h"

#include "common/hmac.h"
#include "common/sha2.h"
#include "utils/builtins.h"

#include "notify/channel.h"
#include "shmem/area.h"

#define PREFIX "sbmsg_"
#define TAG_BYTES 8

/*
 * Returns the name of a channel in this database, which stays the same until the server restarts.
 */
char *
sbmsg_channel_name(Channel channel)
{
	int64 identity[] = {MyDatabaseId, sbmsg_installation, channel.mailbox, channel.session_lock};
	const uint8 *secret = sbmsg_area_secret();
	pg_hmac_ctx *hmac = pg_hmac_create(PG_SHA256);
	uint8 mac[PG_SHA256_DIGEST_LENGTH];
	char tag[TAG_BYTES * 2 + 1] = {0};

	if (pg_hmac_init(hmac, secret, AREA_SECRET_BYTES) < 0 ||
		pg_hmac_update(hmac, (const uint8 *) identity, sizeof(identity)) < 0 ||
		pg_hmac_final(hmac, mac, sizeof(mac)) < 0)
		elog(ERROR, "could not compute HMAC: %s", pg_hmac_error(hmac));
	pg_hmac_free(hmac);
	hex_encode((const char *) mac, TAG_BYTES, tag);
	return psprintf(PREFIX "%lld_%lld_%s", (long long) channel.mailbox,
					(long long) channel.session_lock, tag);
}

/*
 * Sets "channel" from its name.  Returns false if sbmsg_channel_name() would never give this name.
 */
bool
sbmsg_channel_parse(const char *name, Channel *channel)
{
	char *rest;

	if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return false;
	channel->mailbox = strtoi64(name + strlen(PREFIX), &rest, 10);
	channel->session_lock = *rest == '_' ? strtoi64(rest + 1, NULL, 10) : 0;
	return strcmp(name, sbmsg_channel_name(*channel)) == 0;
}
