-- A handler's routine is found by name, since a dump may restore it after this row, and
-- pg_upgrade gives it a new oid.  routine_owner is who owned it when the handler was made;
-- see src/handler/routine.c.
--
-- The role is kept by oid, so that a later one of the same name does not inherit the handler.
-- In a dump it is null, and the worker fills it in from role_name once that role exists.  It
-- is 0 there if the role had been dropped.
CREATE TABLE sb.stored_handler (
    mailbox bigint PRIMARY KEY,
    concurrency integer NOT NULL,
    role regrole,
    timeout interval,
    role_name text NOT NULL,
    routine_schema text NOT NULL,
    routine_name text NOT NULL,
    routine_owner text NOT NULL
) USING heap;

COMMENT ON TABLE sb.stored_handler IS 'Internal: the routines that messages are given to; read sb.handlers instead';
COMMENT ON INDEX sb.stored_handler_pkey IS 'Internal: handlers by mailbox';
