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

#include "common/string.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "auth/caller.h"

#define MANAGEMENT_SUFFIX "/$management"

typedef struct Scope
{
	bool is_exact;					  /* it covers nothing below the path */
	char path[FLEXIBLE_ARRAY_MEMBER]; /* that of the namespace is empty */
} Scope;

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
	Credential credential;
	List *scopes;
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

static List *
append_scope(List *scopes, const char *path, size_t length, const char *suffix, bool is_exact)
{
	Scope *scope = palloc(offsetof(Scope, path) + length + strlen(suffix) + 1);

	scope->is_exact = is_exact;
	sprintf(scope->path, "%.*s%s", (int) length, path, suffix);
	return lappend(scopes, scope);
}

/*
 * Requests to "PATH/$management" act on that path and a subscription's rules, with
 * the same calls as any other work.  So that is what a token for it covers.
 */
static List *
append_scopes_of(List *scopes, const char *path)
{
	size_t length = strlen(path);
	const char *subscriptions = strstr(path, "/subscriptions/");

	if (!pg_str_endswith(path, MANAGEMENT_SUFFIX) || length == strlen(MANAGEMENT_SUFFIX))
		return append_scope(scopes, path, length, "", false);
	length -= strlen(MANAGEMENT_SUFFIX);
	if (subscriptions != NULL && subscriptions + strlen("/subscriptions/") < path + length)
		scopes = append_scope(scopes, path, length, "/rules", false);
	return append_scope(scopes, path, length, "", true);
}

/* Gives the current user the rights of a key, within scopes that are paths in lower case. */
void
sbmsg_caller_act_as(const Credential *credential, const List *scopes)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	Caller *caller = find_caller();
	ListCell *cell;

	foreach(cell, scopes)
		caller->scopes = append_scopes_of(caller->scopes, lfirst(cell));
	MemoryContextSwitchTo(previous);
	caller->credential = *credential;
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

	return token ? token->credential.key.role : GetUserId();
}

/* What signed the caller's token; NULL if it has none. */
const Credential *
sbmsg_caller_credential(void)
{
	const Caller *token = token_in_force();

	return token ? &token->credential : NULL;
}

bool
sbmsg_caller_has_token(void)
{
	return token_in_force() != NULL;
}

static bool
covers(const Scope *scope, const char *path, const char *suffix)
{
	size_t length = strlen(path);
	const char *rest = strncmp(scope->path, path, length) == 0 ? scope->path + length : NULL;

	if (scope->is_exact)
		return rest != NULL && strcmp(rest, suffix) == 0;
	return sbmsg_path_contains(scope->path, path) || (rest != NULL && sbmsg_path_contains(rest, suffix));
}

/* The path is given in two parts, in lower case.  That of the namespace is empty. */
bool
sbmsg_caller_scope_covers(const char *path, const char *suffix)
{
	const Caller *token = token_in_force();
	ListCell *cell;

	if (token == NULL)
		return true;
	foreach(cell, token->scopes)
	{
		if (covers(lfirst(cell), path, suffix))
			return true;
	}
	return false;
}

/* Does it cover the path, or anything below it? */
bool
sbmsg_caller_scope_reaches_into(const char *path)
{
	const Caller *token = token_in_force();
	ListCell *cell;

	if (token == NULL)
		return true;
	foreach(cell, token->scopes)
	{
		const Scope *scope = lfirst(cell);

		if (covers(scope, path, "") || sbmsg_path_contains(path, scope->path))
			return true;
	}
	return false;
}
