/*
 * daemon.c
 *		libmicrohttpd, run by our event loop instead of a thread of its own.
 */
#include "http/daemon.h"

struct HttpDaemon
{
	struct MHD_Daemon *mhd;

	/* Its epoll descriptor, which is readable when any of its sockets is ready. */
	struct event *sockets;
	struct event *timer;
};

void
http_daemon_run(HttpDaemon *daemon)
{
	MHD_UNSIGNED_LONG_LONG milliseconds;

	MHD_run(daemon->mhd);
	if (MHD_get_timeout(daemon->mhd, &milliseconds) == MHD_YES)
		timer_set(daemon->timer, (int64_t) milliseconds);
}

static void
run(evutil_socket_t socket, short what, void *daemon)
{
	http_daemon_run(daemon);
}

HttpDaemon *
http_daemon_new(MHD_AccessHandlerCallback on_request, const struct MHD_OptionItem *options)
{
	const unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME;
	struct MHD_Daemon *mhd =
		MHD_start_daemon(flags, 0, NULL, NULL, on_request, NULL, MHD_OPTION_STRICT_FOR_CLIENT, 1,
						 MHD_OPTION_ARRAY, options, MHD_OPTION_END);
	HttpDaemon *daemon;

	if (mhd == NULL)
	{
		log_line("could not start the HTTP server");
		return NULL;
	}
	daemon = g_new(HttpDaemon, 1);
	daemon->mhd = mhd;
	daemon->sockets =
		event_new(event_loop, MHD_get_daemon_info(mhd, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
				  EV_READ | EV_PERSIST, run, daemon);
	daemon->timer = evtimer_new(event_loop, run, daemon);
	event_add(daemon->sockets, NULL);
	return daemon;
}

bool
http_daemon_add(HttpDaemon *daemon, evutil_socket_t socket)
{
	/* It wants the client's address, though only for limits that we do not set. */
	const struct sockaddr address = {.sa_family = AF_UNIX};

	event_active(daemon->sockets, EV_READ, 0);
	return MHD_add_connection(daemon->mhd, socket, &address, sizeof(address)) == MHD_YES;
}

void
http_daemon_resume(HttpDaemon *daemon, struct MHD_Connection *connection)
{
	MHD_resume_connection(connection);
	event_active(daemon->sockets, EV_READ, 0);
}
