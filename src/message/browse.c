/*
 * browse.c
 *		Walking through a path's messages in order, without changing them.
 *
 * Scheduled messages are included.
 */
#include "postgres.h"

#include "message/browse.h"
#include "message/state.h"
#include "storage/message_scan.h"

static MessageScan *
add_scan(Browser *browser)
{
	BrowseScan *scan = &browser->scans[browser->scan_count++];

	scan->must_advance = true;
	return &scan->cursor;
}

/* A snapshot shows the leases of one lock only, so those too come in order. */
static void
add_session_scan(Browser *browser, Subqueue subqueue, bool is_leased, Snapshot snapshot)
{
	MailboxId mailbox = MailboxOf(browser->source.entity->id, subqueue);

	if (is_leased)
		sbmsg_message_scan_session_leased(add_scan(browser), browser->store, snapshot, mailbox, browser->session_id, browser->from_number);
	else
		sbmsg_message_scan_session_unleased(add_scan(browser), browser->store, snapshot, mailbox, browser->session_id, browser->from_number);
}

void
sbmsg_browse_open(Browser *browser, Snapshot snapshot)
{
	Address source = browser->source;

	browser->scan_count = 0;
	if (browser->session_id != NULL && sbmsg_address_has_sessions(source))
	{
		add_session_scan(browser, SUBQUEUE_MAIN, false, snapshot);
		add_session_scan(browser, SUBQUEUE_MAIN, true, snapshot);
		add_session_scan(browser, SUBQUEUE_SCHEDULED, false, snapshot);
		return;
	}
	sbmsg_message_scan_mailbox(add_scan(browser), browser->store, snapshot, sbmsg_address_mailbox(source), browser->from_number);
	if (source.subqueue == SUBQUEUE_MAIN)
		sbmsg_message_scan_mailbox(add_scan(browser), browser->store, snapshot,
								   MailboxOf(source.entity->id, SUBQUEUE_SCHEDULED), browser->from_number);
}

static bool
is_wanted(const Browser *browser, const Message *message)
{
	return browser->session_id == NULL || sbmsg_message_has_session_id(message, browser->session_id);
}

/* Returns the next row, or NULL, and fills in the message as it now stands. */
const Message *
sbmsg_browse_next(Browser *browser, Message *current)
{
	BrowseScan *earliest = NULL;

	for (BrowseScan *scan = browser->scans; scan < browser->scans + browser->scan_count; scan++)
	{
		while (scan->must_advance)
		{
			scan->has_head = sbmsg_message_scan_next(&scan->cursor, &scan->head);
			scan->must_advance = scan->has_head && !is_wanted(browser, &scan->head);
		}
		if (scan->has_head && (earliest == NULL || scan->head.sequence_number < earliest->head.sequence_number))
			earliest = scan;
	}
	if (earliest == NULL)
		return NULL;
	earliest->must_advance = true;
	*current = earliest->head;
	sbmsg_state_bring_up_to_date(browser->store, browser->source.entity, current);
	return &earliest->head;
}

void
sbmsg_browse_close(Browser *browser)
{
	for (int i = 0; i < browser->scan_count; i++)
		sbmsg_message_scan_close(&browser->scans[i].cursor);
}
