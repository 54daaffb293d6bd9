/*
 * utility.c
 *		Follows the server's commands that clear what a connection has.
 *
 * A pooler runs DISCARD ALL before it gives a connection to its next client, who
 * must not inherit the last one's temporary queues and subscriptions.
 */
#include "postgres.h"

#include "tcop/utility.h"

#include "api/utility.h"
#include "auth/token.h"
#include "entity/consumers.h"
#include "notify/listen.h"

static ProcessUtility_hook_type next_utility_hook;

static void
process_utility(PlannedStmt *statement, const char *query_text, bool is_read_only,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	/* DISCARD ALL frees cached plans, perhaps this one too, so we look first. */
	const Node *command = statement->utilityStmt;
	bool discards_all =
		IsA(command, DiscardStmt) && ((const DiscardStmt *) command)->target == DISCARD_ALL;
	bool unlistens_all =
		IsA(command, UnlistenStmt) && ((const UnlistenStmt *) command)->conditionname == NULL;
	ProcessUtility_hook_type run = next_utility_hook ? next_utility_hook : standard_ProcessUtility;

	run(statement, query_text, is_read_only, context, parameters, environment, destination,
		completion);
	if (discards_all)
	{
		sbmsg_consumer_leave_all();
		sbmsg_token_forget_challenge();
	}
	if (discards_all || unlistens_all)
		sbmsg_listen_end_all();
}

/* Installs the hook.  Call once, when the library is loaded. */
void
sbmsg_utility_init(void)
{
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
