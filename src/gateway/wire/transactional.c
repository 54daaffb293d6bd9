/*
 * transactional.c
 *		The values by which AMQP speaks of transactions.
 */
#include "wire/transactional.h"

#include "wire/sections.h"
#include "wire/writer.h"

enum
{
	DESCRIPTOR_COORDINATOR = 0x30,
	DESCRIPTOR_DECLARE,
	DESCRIPTOR_DISCHARGE,
	DESCRIPTOR_DECLARED,
	DESCRIPTOR_STATE,
};

/* Fields, by their places. */
enum
{
	DECLARE_GLOBAL_ID = 0,
	DISCHARGE_ID = 0,
	DISCHARGE_FAIL = 1,
	STATE_ID = 0,
	STATE_OUTCOME = 1,
};

static TransactionId
read_id(const AmqpValue *list, uint32_t field)
{
	AmqpValue value = amqp_field(list, field);
	TransactionId id = {0};

	if (value.type == AMQP_BINARY && value.content.size == sizeof(id.bytes))
		memcpy(id.bytes, value.content.data, sizeof(id.bytes));
	return id;
}

/* Anything doubtful is refused, since to guess might be to commit. */
static bool
read_discharge(const AmqpValue *discharge, Control *control, Failure *failure)
{
	AmqpValue fail = amqp_field(discharge, DISCHARGE_FAIL);

	if (fail.type != AMQP_NULL && fail.type != AMQP_BOOLEAN)
		return failure_set(failure, FAILURE_MALFORMED, "A discharge's \"fail\" must be a boolean.");
	*control =
		(Control){fail.bits ? CONTROL_ROLL_BACK : CONTROL_COMMIT, read_id(discharge, DISCHARGE_ID)};
	return true;
}

bool
control_read(Bytes message, Control *control, Failure *failure)
{
	Sections sections;
	const AmqpValue *body = &sections.first_body;

	if (!sections_read(message, &sections, failure))
		return false;
	if (body->type == AMQP_LIST &&
		amqp_is_described_as(body, DESCRIPTOR_DISCHARGE, "amqp:discharge:list"))
		return read_discharge(body, control, failure);
	if (body->type != AMQP_LIST ||
		!amqp_is_described_as(body, DESCRIPTOR_DECLARE, "amqp:declare:list"))
		return failure_set(failure, FAILURE_MALFORMED,
						   "A message to a coordinator must be a declare or a discharge.");
	if (amqp_field(body, DECLARE_GLOBAL_ID).type != AMQP_NULL)
		return failure_set(failure, FAILURE_NOT_IMPLEMENTED,
						   "Distributed transactions are not implemented.");
	*control = (Control){.kind = CONTROL_DECLARE};
	return true;
}

bool
transactional_state_read(const AmqpValue *state, TransactionId *id, AmqpValue *outcome)
{
	if (!amqp_is_described_as(state, DESCRIPTOR_STATE, "amqp:transactional-state:list"))
		return false;
	*id = read_id(state, STATE_ID);
	if (outcome != NULL)
		*outcome = amqp_field(state, STATE_OUTCOME);
	return true;
}

static size_t
open_described_list(GByteArray *out, uint64_t descriptor)
{
	amqp_put_descriptor(out, descriptor);
	return amqp_open(out, AMQP_LIST);
}

void
transactional_state_put(GByteArray *out, Bytes id, uint64_t outcome)
{
	size_t state = open_described_list(out, DESCRIPTOR_STATE);

	amqp_put_bytes(out, AMQP_BINARY, id);
	amqp_close(out, open_described_list(out, outcome));
	amqp_close(out, state);
}

void
declared_put(GByteArray *out, Bytes id)
{
	size_t declared = open_described_list(out, DESCRIPTOR_DECLARED);

	amqp_put_bytes(out, AMQP_BINARY, id);
	amqp_close(out, declared);
}

bool
target_is_coordinator(const AmqpValue *target)
{
	return amqp_is_described_as(target, DESCRIPTOR_COORDINATOR, "amqp:coordinator:list");
}

void
coordinator_target_put(GByteArray *out)
{
	static const char *const capabilities[] = {"amqp:local-transactions", "amqp:multi-txns-per-ssn",
											   "amqp:multi-ssns-per-txn"};
	size_t target = open_described_list(out, DESCRIPTOR_COORDINATOR);

	amqp_put_text_array(out, AMQP_SYMBOL, capabilities, G_N_ELEMENTS(capabilities));
	amqp_close(out, target);
}
