/*
 * caller.c
 *		Whose rights a call has, and where they apply.
 *
 * They are the current user's, unless that user has presented an access token in
 * this transaction.  Each user id has its own, so that a SECURITY DEFINER function
 * can neither use nor end its caller's.  Rolling back to a savepoint changes
 * nothing here: it must not bring back the rights that a token replaced.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "broker/caller.h"

typedef enum Standing
{
	STANDING_OWN,
	STANDING_TOKEN,
	STANDING_REFUSED
} Standing;

typedef struct Caller
{
	Oid user;
	Standing standing;
	Oid role;
	List *scopes; /* paths; the empty one is the namespace */
	MemoryContextCallback on_transaction_end;
	struct Caller *next;
} Caller;

/* In TopTransactionContext. */
static Caller *callers;

static void
forget_callers(void *argument)
{
	callers = NULL;
}

static Caller *
find_caller(void)
{
	Caller *caller = callers;

	while (caller != NULL && caller->user != GetUserId())
		caller = caller->next;
	return caller;
}

/* Leaves the current user with no rights, until one of the next two is called. */
void
sbmsg_caller_suspend(void)
{
	Caller *caller = find_caller();

	if (caller == NULL)
	{
		caller = MemoryContextAlloc(TopTransactionContext, sizeof(Caller));
		*caller = (Caller){.user = GetUserId(), .on_transaction_end.func = forget_callers, .next = callers};
		MemoryContextRegisterResetCallback(TopTransactionContext, &caller->on_transaction_end);
		callers = caller;
	}
	caller->standing = STANDING_REFUSED;
	list_free_deep(caller->scopes);
	caller->scopes = NIL;
}

void
sbmsg_caller_act_as(Oid role, const List *scopes)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	Caller *caller = find_caller();
	ListCell *cell;

	foreach(cell, scopes)
		caller->scopes = lappend(caller->scopes, pstrdup(lfirst(cell)));
	MemoryContextSwitchTo(previous);
	caller->role = role;
	caller->standing = STANDING_TOKEN;
}

/* Gives the current user's own rights back. */
void
sbmsg_caller_resume(void)
{
	find_caller()->standing = STANDING_OWN;
}

/* NULL if the current user has none. */
static const Caller *
token_in_force(void)
{
	const Caller *caller = find_caller();

	if (caller == NULL || caller->standing == STANDING_OWN)
		return NULL;
	if (caller->standing == STANDING_REFUSED)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
				 errmsg("the last access token of this transaction was refused"),
				 errhint("Call sb.use_access_token() again, with a valid token or with NULL.")));
	return caller;
}

Oid
sbmsg_caller_role(void)
{
	const Caller *token = token_in_force();

	return token ? token->role : GetUserId();
}

bool
sbmsg_caller_has_token(void)
{
	return token_in_force() != NULL;
}

/* Is "inner" the path "outer", or one below it? */
static bool
contains(const char *outer, const char *inner)
{
	size_t length = strlen(outer);

	return length == 0 || (strncmp(outer, inner, length) == 0 && (inner[length] == '\0' || inner[length] == '/'));
}

/* The path is given in two parts, in lower case.  That of the namespace is empty. */
bool
sbmsg_scope_covers(const char *path, const char *suffix)
{
	const Caller *token = token_in_force();
	size_t length;
	ListCell *cell;

	if (token == NULL)
		return true;
	length = strlen(path);
	foreach(cell, token->scopes)
	{
		const char *scope = lfirst(cell);

		if (contains(scope, path) || (strncmp(scope, path, length) == 0 && contains(scope + length, suffix)))
			return true;
	}
	return false;
}

/* Does it cover the path, or anything below it? */
bool
sbmsg_scope_reaches_into(const char *path)
{
	const Caller *token = token_in_force();
	ListCell *cell;

	if (token == NULL)
		return true;
	foreach(cell, token->scopes)
	{
		if (contains(lfirst(cell), path) || contains(path, lfirst(cell)))
			return true;
	}
	return false;
}
