/*
 * transactional.h
 *		The values by which AMQP speaks of transactions.
 */
#ifndef SBMSG_GATEWAY_TRANSACTIONAL_H
#define SBMSG_GATEWAY_TRANSACTIONAL_H

#include "base/failure.h"
#include "wire/value.h"

/* As we issue them.  One of any other shape is read as zeros, which name no transaction. */
typedef struct TransactionId
{
	uint8_t bytes[16];
} TransactionId;

/* What a client may ask of a coordinator. */
typedef enum ControlKind
{
	CONTROL_DECLARE,
	CONTROL_COMMIT,
	CONTROL_ROLL_BACK,
} ControlKind;

typedef struct Control
{
	ControlKind kind;
	TransactionId id; /* unless it is a declare */
} Control;

/* Reads a message that was sent to a coordinator. */
extern bool control_read(Bytes message, Control *control, Failure *failure);

/* False if the state of a delivery is no transactional one.  The outcome need not be asked for. */
extern bool transactional_state_read(const AmqpValue *state, TransactionId *id, AmqpValue *outcome);

/* Puts a transactional state, whose outcome has this descriptor and says nothing more. */
extern void transactional_state_put(GByteArray *out, Bytes id, uint64_t outcome);

/* Puts the outcome of a declare. */
extern void declared_put(GByteArray *out, Bytes id);

extern bool target_is_coordinator(const AmqpValue *target);

/* Puts a coordinator's target, with what it is capable of. */
extern void coordinator_target_put(GByteArray *out);

#endif
