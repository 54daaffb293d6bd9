import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;

/** A new database with sbmsg installed, as a superuser sees it.  JDBC cannot reach a Unix socket, so this runs psql. */
final class Database {
    static final String NAME = "jms_" + ProcessHandle.current().pid();
    static final String GATEWAY_ROLE = NAME + "_gateway";

    private static final String END = "end of the result";
    private static final PrintWriter input;
    private static final BufferedReader output;
    private static int serial;

    /** An access key, whose role has the same name. */
    record Key(String name, String secret) {}

    static {
        try {
            Process psql = new ProcessBuilder("psql", "-XqAt", "-v", "ON_ERROR_STOP=1")
                .redirectError(ProcessBuilder.Redirect.INHERIT).start();
            input = new PrintWriter(psql.outputWriter(), true);
            output = psql.inputReader();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        rows("CREATE DATABASE %s; CREATE ROLE %s LOGIN;\n\\connect %1$s\nCREATE EXTENSION sbmsg", NAME, GATEWAY_ROLE);
    }

    private Database() {}

    static synchronized List<String> rows(String query, Object... values) {
        List<String> rows = new ArrayList<>();
        input.println(query.formatted(values) + ";\n\\echo " + END);
        try {
            for (String line; !END.equals(line = output.readLine()); rows.add(line)) {
                if (line == null) {
                    throw new AssertionError("psql has ended");
                }
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return rows;
    }

    /** The rows, with a space between each two. */
    static String sql(String query, Object... values) {
        return String.join(" ", rows(query, values));
    }

    static synchronized String newName() {
        return NAME + "_" + ++serial;
    }

    /** Each grant is the arguments of sb.grant(), but for the role. */
    static Key newKey(String... grants) {
        String name = newName();
        rows("CREATE ROLE %s", name);
        for (String grant : grants) {
            rows("SELECT sb.grant(%s, role => '%s')", grant, name);
        }
        return new Key(name, sql("SELECT sb.create_access_key(name => '%s', role => '%1$s')", name));
    }
}
