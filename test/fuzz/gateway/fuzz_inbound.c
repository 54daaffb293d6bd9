/*
 * fuzz_inbound.c
 *		Any bytes as a message, and as a batch.  A batch must send just what its
 *		messages would one by one.
 */
#include "fuzz.h"
#include "sql/inbound.h"

#define FIRST_ARRAY 2 /* after the entity and "via" */
#define ARRAY_HEADER_SIZE 20

static Bytes
parameter(const Job *job, unsigned index)
{
	const Query *query = job->queries->pdata[0];

	return (Bytes){(const uint8_t *) query->values[index], query->lengths[index]};
}

/* As unnest() in a select list gives it. */
static Bytes
element(Bytes array, unsigned position)
{
	Bytes found = {0};

	if (array.data == NULL)
		return found;
	draw_bytes(&array, ARRAY_HEADER_SIZE);
	for (unsigned i = 0; i <= position; i++)
	{
		uint64_t size = array.size > 0 ? draw(&array, sizeof(int32_t)) : UINT32_MAX;

		found = size == UINT32_MAX ? (Bytes){0} : draw_bytes(&array, size);
	}
	return found;
}

static void
check_batch(const Bytes *messages, unsigned count)
{
	g_autoptr(Job) batch = job_new_without_token(NULL, NULL);
	Failure failure;
	bool is_accepted = inbound_add_send(batch, "queue", messages, count, &failure);
	bool all_accepted = true;

	for (unsigned i = 0; i < count; i++)
	{
		g_autoptr(Job) single = job_new_without_token(NULL, NULL);
		const Query *query = batch->queries->pdata[0];

		all_accepted &= inbound_add_send(single, "queue", &messages[i], 1, &failure);
		for (unsigned j = FIRST_ARRAY; is_accepted && all_accepted && count > 1 && j < query->count;
			 j++)
			g_assert(same_bytes(element(parameter(batch, j), i), parameter(single, j)));
	}
	g_assert(is_accepted == all_accepted);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GArray) messages = g_array_new(false, false, sizeof(Bytes));
	Failure failure;

	check_round_trip((Bytes){data, size});
	if (sections_split_batch((Bytes){data, size}, messages, &failure))
		check_batch((const Bytes *) messages->data, messages->len);
	else
		check_failure(&failure);
	return 0;
}
