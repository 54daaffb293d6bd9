import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/** The values that JDBC programs ordinarily pass, and the casts that docs/drivers.md gives for the rest. */
class Calls {
    private static Connection conn;

    /** Returns the first column of each row. */
    private static List<String> query(String sql, Object... values) throws SQLException {
        try (var statement = conn.prepareStatement(sql)) {
            for (int i = 0; i < values.length; i++) {
                if (values[i] == null || values[i] instanceof String) {
                    statement.setString(i + 1, (String) values[i]);
                } else if (values[i] instanceof Long number) {
                    statement.setLong(i + 1, number);
                } else {
                    statement.setObject(i + 1, values[i]);
                }
            }
            var column = new ArrayList<String>();
            for (var rows = statement.executeQuery(); rows.next();) {
                column.add(rows.getString(1));
            }
            return column;
        }
    }

    private static void expect(List<String> actual, String... expected) {
        if (!actual.equals(List.of(expected))) {
            throw new AssertionError("expected " + List.of(expected) + ", got " + actual);
        }
    }

    /** The call does not exist as it is, and works with a cast on its last parameter. */
    private static void needsCast(String cast, String sql, Object... values) throws SQLException {
        try {
            query(sql, values);
            throw new AssertionError("needs no cast: " + sql);
        } catch (SQLException error) {
            expect(List.of(error.getSQLState()), "42883");
        }
        int end = sql.lastIndexOf('?') + 1;
        query(sql.substring(0, end) + cast + sql.substring(end), values);
    }

    private static void accepted() throws SQLException {
        var id = UUID.randomUUID();
        var hour = Duration.ofHours(1).toString();

        // After five runs the driver prepares a statement, and sends more values in binary.
        for (long i = 0; i < 7; i++) {
            query("SELECT sb.send(?, ?, ?, session_id => ?, properties => ?, ttl => ?, delay => ?)",
                "orders", "m", id, i, "{\"n\": 1}", hour, null);
        }
        expect(query("SELECT concat_ws(' ', message_id, properties, expires_at - enqueued_at)"
            + " FROM sb.peek(?, ?, session_id => ?)", "orders", 10L, 6L), id + " {\"n\": 1} 01:00:00");
        query("SELECT sb.send_batch(?, ?, ?, scheduled_at => ?)",
            "orders", new String[] {"n"}, new long[] {5}, Instant.EPOCH.toString());
        query("SELECT sb.send(?, ?, ?, scheduled_at => ?)", "orders", new byte[] {0}, 6, new Timestamp(0));
        expect(query("CALL sb.wait(?, ?)", new String[] {"orders"}, "1 s"), "{orders}");

        var tokens = query("SELECT lock_token FROM sb.receive(?, ?, wait => ?, session_token => ?)",
            "orders", 7L, "1 s", null).stream().map(UUID::fromString).toArray(UUID[]::new);
        query("SELECT sb.renew_lock(?, ?)", tokens[0], hour);
        query("SELECT sb.abandon(?, delay => ?, error => ?)", tokens[0], hour, "later");
        expect(query("SELECT sb.complete_batch(?)", conn.createArrayOf("uuid", tokens)), "{" + tokens[0] + "}");
        expect(query("SELECT message_id FROM sb.receive(?, ?, mode => ?)", "orders", 9L, "receive_and_delete"), "5", "6");
    }

    private static void withCasts() throws SQLException {
        query("SELECT sb.send_batch('orders', '{a, b, c}'::text[], session_id => 'casts')");
        var tokens = query("SELECT lock_token FROM sb.receive('orders', 3)");
        needsCast("::uuid", "SELECT sb.complete(?)", tokens.get(0));
        needsCast("::uuid[]", "SELECT sb.complete_batch(?)", (Object) new String[] {tokens.get(1)});
        needsCast("::jsonb", "SELECT sb.defer(?, properties => ?)", UUID.fromString(tokens.get(2)), "{\"n\": 2}");
        needsCast(" * interval '1 s'", "SELECT sb.receive('orders', wait => ?)", 0L);
        var numbers = query("SELECT sb.send('orders', 'd', session_id => 'casts', delay => '1 h') FROM generate_series(1, 2)");
        needsCast("::bigint", "SELECT sb.cancel_scheduled(?, ?)", "orders", numbers.get(0));
        needsCast("::bigint", "SELECT sb.cancel_scheduled(?, ?)", "orders", new BigDecimal(numbers.get(1)));
        expect(query("SELECT concat_ws(' ', body, state, properties) FROM sb.peek('orders', session_id => 'casts')"),
            "c deferred {\"n\": 2}");
    }

    private static void executeUpdateSendsAndThenFails() throws SQLException {
        try (var statement = conn.prepareStatement("SELECT sb.send('orders', 'sent', session_id => 'update')")) {
            statement.executeUpdate();
            throw new AssertionError("executeUpdate took a SELECT");
        } catch (SQLException error) {
            expect(query("SELECT body FROM sb.peek('orders', session_id => 'update')"), "sent");
        }
    }

    public static void main(String[] args) throws SQLException {
        conn = DriverManager.getConnection(System.getenv("JDBC_URL"));
        accepted();
        withCasts();
        executeUpdateSendsAndThenFails();
        conn.close();
    }
}
