-- An outbox with no outbox table and no relay: a trigger publishes each change
-- to a topic, and the message commits or rolls back with the change itself.

\set ON_ERROR_STOP on

CREATE EXTENSION IF NOT EXISTS sbmsg;

-- A row trigger for any table.  Its arguments are the topic and the key column.
--
-- It sends with its owner's rights, so whoever may write to the table needs none
-- on the topic, and cannot publish a change that did not happen.
CREATE FUNCTION publish_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old_row jsonb := to_jsonb(OLD);    -- NULL for an insert
    new_row jsonb := to_jsonb(NEW);    -- NULL for a delete
BEGIN
    IF new_row IS DISTINCT FROM old_row THEN
        PERFORM sb.send(TG_ARGV[0], jsonb_build_object('old', old_row, 'new', new_row),
                        subject => lower(TG_OP),
                        correlation_id => coalesce(new_row, old_row) ->> TG_ARGV[1],
                        properties => jsonb_build_object('table_name', TG_TABLE_NAME));
    END IF;
    RETURN NULL;
END
$$;

-- Otherwise anybody could attach it to a table of their own.
REVOKE EXECUTE ON FUNCTION publish_change() FROM PUBLIC;

CREATE TABLE customers (
    id bigint PRIMARY KEY,
    name text NOT NULL,
    email text NOT NULL
);

-- AFTER, so that it sees the row as it was stored.  TRUNCATE fires no row trigger.
CREATE TRIGGER publish_change AFTER INSERT OR UPDATE OR DELETE ON customers
FOR EACH ROW EXECUTE FUNCTION publish_change('changes', 'id');

SELECT sb.create_topic('changes');
SELECT sb.create_subscription('changes', 'search-index');
SELECT sb.create_subscription('changes', 'welcome-mail',
                              filter => $$sys.Label = 'insert' AND table_name = 'customers'$$);
