/*
 * fuzz_transactional.c
 *		Any bytes as a message to a coordinator, as a delivery's state, and as a transaction's id.
 */
#include "fuzz.h"
#include "transport/transport.h"
#include "wire/transactional.h"

/* An id is never made up: it is zeros, or was in the input. */
static void
check_id(const TransactionId *id, Bytes input)
{
	static const TransactionId zeros;

	g_assert(memcmp(id, &zeros, sizeof(zeros)) == 0 ||
			 memmem(input.data, input.size, id->bytes, sizeof(id->bytes)) != NULL);
}

static void
check_control(Bytes input)
{
	Control control;
	Failure failure;

	if (control_read(input, &control, &failure))
		check_id(&control.id, input);
	else
		check_failure(&failure);
}

static void
check_state(Bytes input)
{
	Bytes rest = input;
	AmqpValue state;
	AmqpValue outcome;
	TransactionId id;

	if (amqp_read(&rest, &state) && transactional_state_read(&state, &id, &outcome))
	{
		check_id(&id, input);
		g_assert(outcome.encoded.size < state.encoded.size && !target_is_coordinator(&state));
	}
}

static void
check_written_state(Bytes given)
{
	g_autoptr(GByteArray) out = g_byte_array_new();
	TransactionId expected = {0};
	TransactionId id;
	AmqpValue state;
	AmqpValue outcome;
	Bytes written;

	if (given.size == sizeof(expected.bytes))
		memcpy(expected.bytes, given.data, given.size);
	transactional_state_put(out, given, DELIVERY_ACCEPTED);
	written = bytes_of_array(out);
	g_assert(amqp_read(&written, &state) && written.size == 0);
	g_assert(transactional_state_read(&state, &id, &outcome));
	g_assert(memcmp(&id, &expected, sizeof(id)) == 0);
	g_assert(amqp_is_described_as(&outcome, DELIVERY_ACCEPTED, "amqp:accepted:list"));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Bytes input = {data, size};

	check_control(input);
	check_state(input);
	check_written_state(input);
	return 0;
}
