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

typedef enum Acting
{
	ACTING_AS_USER,
	ACTING_UNDER_TOKEN,
	ACTING_SUSPENDED
} Acting;

typedef struct Caller
{
	Oid user;
	Acting acting;
	Credential credential;
	List *scopes;
	List *partial_scopes; /* which count only for these rights: */
	int partial_rights;
	MemoryContextCallback on_transaction_end;
	struct Caller *next;
} Caller;

/* One for each user id that has presented a token.  They are freed with TopTransactionContext. */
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

/*
 * Leaves the current user with no rights, until sbmsg_caller_act_as() or sbmsg_caller_resume().
 * This comes before a token is checked, so that an error cannot leave earlier rights in force.
 */
void
sbmsg_caller_suspend(void)
{
	Caller *caller = find_caller();

	if (caller == NULL)
	{
		caller = MemoryContextAlloc(TopTransactionContext, sizeof(Caller));
		*caller = (Caller){
			.user = GetUserId(), .on_transaction_end.func = forget_callers, .next = callers};
		MemoryContextRegisterResetCallback(TopTransactionContext, &caller->on_transaction_end);
		callers = caller;
	}
	caller->acting = ACTING_SUSPENDED;
	list_free_deep(caller->scopes);
	list_free_deep(caller->partial_scopes);
	caller->scopes = caller->partial_scopes = NIL;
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

/*
 * Gives the current user, who must be suspended, the rights of a credential until the transaction
 * ends.  They apply within the scopes, which are paths in lower case.
 */
void
sbmsg_caller_act_as(const Credential *credential, const List *scopes)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	Caller *caller = find_caller();
	ListCell *cell;

	Assert(caller != NULL && caller->acting == ACTING_SUSPENDED && caller->scopes == NIL);
	foreach(cell, scopes)
		caller->scopes = append_scopes_of(caller->scopes, lfirst(cell));
	MemoryContextSwitchTo(previous);
	caller->credential = *credential;
	caller->acting = ACTING_UNDER_TOKEN;
}

/*
 * Lets the token that was just accepted cover one more path, with nothing below it, for some rights
 * only.  Its role must still have them.
 */
void
sbmsg_caller_extend_scope(const char *path, int rights)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	Caller *caller = find_caller();

	Assert(caller != NULL && caller->acting == ACTING_UNDER_TOKEN && caller->partial_scopes == NIL);
	caller->partial_rights = rights;
	caller->partial_scopes = append_scope(NIL, path, strlen(path), "", true);
	MemoryContextSwitchTo(previous);
}

/* Gives the current user, who must be suspended, its own rights back. */
void
sbmsg_caller_resume(void)
{
	Caller *caller = find_caller();

	Assert(caller != NULL && caller->acting == ACTING_SUSPENDED);
	caller->acting = ACTING_AS_USER;
}

/* Ends every user's token ahead of the transaction, whose next work is on another's behalf. */
void
sbmsg_caller_forget_tokens(void)
{
	callers = NULL;
}

/*
 * Returns the current user's state if it acts under a token, and otherwise NULL.  All questions
 * about rights come through here, so this is where a suspended user is refused.
 */
static const Caller *
token_in_force(void)
{
	const Caller *caller = find_caller();

	if (caller == NULL || caller->acting == ACTING_AS_USER)
		return NULL;
	if (caller->acting == ACTING_SUSPENDED)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
				 errmsg("the last access token of this transaction was refused"),
				 errhint("Call sb.use_access_token() again, with a valid token or with NULL.")));
	return caller;
}

/* Returns the role whose rights the call has: that of its token's key, or the current user. */
Oid
sbmsg_caller_role(void)
{
	const Caller *token = token_in_force();

	return token ? token->credential.key.role : GetUserId();
}

/* Returns what signed the caller's token, or NULL if it has none. */
const Credential *
sbmsg_caller_credential(void)
{
	const Caller *token = token_in_force();

	return token ? &token->credential : NULL;
}

/* Does the caller act under a token, and not as the current user? */
bool
sbmsg_caller_has_token(void)
{
	return token_in_force() != NULL;
}

static bool
scope_covers(const Scope *scope, const char *path, const char *suffix)
{
	size_t length = strlen(path);
	const char *rest = strncmp(scope->path, path, length) == 0 ? scope->path + length : NULL;

	if (scope->is_exact)
		return rest != NULL && strcmp(rest, suffix) == 0;
	return sbmsg_path_contains(scope->path, path) ||
		   (rest != NULL && sbmsg_path_contains(rest, suffix));
}

static bool
any_covers(const List *scopes, const char *path, const char *suffix)
{
	ListCell *cell;

	foreach(cell, scopes)
	{
		if (scope_covers(lfirst(cell), path, suffix))
			return true;
	}
	return false;
}

/*
 * Is a path within the caller's scope, as any is without a token?  It is given in two parts, in
 * lower case, to save joining them.  The path of the namespace is empty.
 */
bool
sbmsg_caller_scope_covers(const char *path, const char *suffix)
{
	const Caller *token = token_in_force();

	return token == NULL || any_covers(token->scopes, path, suffix);
}

/* The same, for the use of one right.  See sbmsg_caller_extend_scope(). */
bool
sbmsg_caller_scope_covers_for(int right, const char *path, const char *suffix)
{
	const Caller *token = token_in_force();

	return token == NULL || any_covers(token->scopes, path, suffix) ||
		   ((token->partial_rights & right) != 0 &&
			any_covers(token->partial_scopes, path, suffix));
}

/* Is this path, or any path below it, within the caller's scope? */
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

		if (scope_covers(scope, path, "") || sbmsg_path_contains(path, scope->path))
			return true;
	}
	return false;
}
