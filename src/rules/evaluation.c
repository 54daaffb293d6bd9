/*
 * evaluation.c
 *		The state of one filter or action running on one message.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "rules/evaluation.h"

/*
 * Records why the evaluation has failed, unless it had already.  Returns UNKNOWN, for the caller to
 * pass on.
 */
Value
sbmsg_fail(Evaluation *evaluation, const char *format, ...)
{
	char message[1024]; /* messages quote only excerpts */
	va_list arguments;

	if (evaluation->error == NULL)
	{
		va_start(arguments, format);
		vsnprintf(message, sizeof(message), format, arguments);
		va_end(arguments);
		evaluation->error = pstrdup(message);
	}
	return unknown_value();
}

/*
 * Counts work toward the evaluation's allowance.  Once that is used up, fails the evaluation and
 * returns false.
 */
bool
sbmsg_spend(Evaluation *evaluation, int64 work)
{
	CHECK_FOR_INTERRUPTS();
	evaluation->work_done += work;
	if (evaluation->work_done <= WORK_ALLOWED)
		return true;
	sbmsg_fail(evaluation, "rule needs too much work on this message");
	return false;
}

/* As sbmsg_spend(), for the work of copying this value. */
bool
sbmsg_spend_on(Evaluation *evaluation, Value value)
{
	return sbmsg_spend(evaluation, (int64) value.length * WORK_PER_BYTE);
}
