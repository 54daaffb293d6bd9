/*
 * dialect.h
 *		Which SDK will read what we write, where that makes a difference.
 */
#ifndef SBMSG_GATEWAY_DIALECT_H
#define SBMSG_GATEWAY_DIALECT_H

#include <stdbool.h>

typedef enum Dialect
{
	DIALECT_STANDARD,
	DIALECT_DOTNET,
	DIALECT_GO,
	DIALECT_JAVA,
	DIALECT_JMS,
	DIALECT_PYTHON
} Dialect;

#define NUM_DIALECTS (DIALECT_PYTHON + 1)

static inline bool
dialect_reads_standard_decimals(Dialect dialect)
{
	return dialect == DIALECT_STANDARD || dialect == DIALECT_JAVA || dialect == DIALECT_JMS;
}

/* These two SDKs fail on a whole batch if one of its messages has a char. */
static inline bool
dialect_reads_chars(Dialect dialect)
{
	return dialect != DIALECT_GO && dialect != DIALECT_PYTHON;
}

/*
 * Whether a delivery whose settlement waits in a transaction should be settled before the commit.
 * Java goes on waiting for that, and releases the message if its receiver closes meanwhile.  .NET
 * can settle a session's message again after a rollback only if its delivery was left unsettled.
 */
static inline bool
dialect_settles_before_commit(Dialect dialect)
{
	return dialect == DIALECT_JAVA;
}

/*
 * Whether a delivery should be left unsettled when a transaction refuses its settlement.  Proton
 * releases its messages after a failed commit, but says nothing of one that we have settled.
 */
static inline bool
dialect_releases_after_rollback(Dialect dialect)
{
	return dialect == DIALECT_STANDARD;
}

/* Goes by the property "product" of a client's open frame, which is NULL if there is none. */
extern Dialect dialect_of_product(const char *product);

#endif
