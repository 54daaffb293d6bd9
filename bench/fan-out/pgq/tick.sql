-- The call that pgqd makes.  Losing a tick loses no event, so it is not flushed.
SELECT pgq.ticker('bench'), set_config('synchronous_commit', 'off', true);
\sleep :milliseconds ms
