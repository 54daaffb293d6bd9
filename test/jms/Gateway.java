import java.io.IOException;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;

/** A gateway on this machine, which stops with the JVM at the latest. */
final class Gateway implements AutoCloseable {
    private static int lastPort = 15672;
    private static Gateway shared;

    final int port = ++lastPort;
    private final Process process;

    /** Its connections to the database have its port for their application_name. */
    Gateway(String... options) throws Exception {
        List<String> command = new ArrayList<>(List.of(System.getenv("SBMSG_TEST_GATEWAY"),
            "--dbname=dbname=%s user=%s application_name=%d".formatted(Database.NAME, Database.GATEWAY_ROLE, port),
            "--listen=tcp://127.0.0.1:" + port));
        command.addAll(List.of(options));
        Database.rows("SELECT");

        var builder = new ProcessBuilder(command).inheritIO();
        builder.environment().put("G_DEBUG", "fatal-criticals");
        process = builder.start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroy));
        Scenario.until(this::isListening);
    }

    /** The one that most tests use.  It also has Azure's port. */
    static synchronized Gateway shared() throws Exception {
        String scratch = System.getProperty("scratch");
        if (shared == null) {
            shared = new Gateway("--listen=tls://127.0.0.1:5671", "--tls-cert=" + scratch + "/certificate.pem",
                "--tls-key=" + scratch + "/key.pem");
        }
        return shared;
    }

    private boolean isListening() {
        if (!process.isAlive()) {
            throw new AssertionError("the gateway has ended");
        }
        try (Socket probe = new Socket("127.0.0.1", port)) {
            return probe.isConnected();
        } catch (IOException refused) {
            return false;
        }
    }

    String url() {
        return "amqp://127.0.0.1:" + port;
    }

    void kill() {
        process.destroyForcibly().onExit().join();
    }

    /** Stops it, and checks that it has stopped cleanly unless it was killed. */
    @Override
    public void close() {
        if (process.isAlive()) {
            process.destroy();
            if (process.onExit().join().exitValue() != 0) {
                throw new AssertionError("the gateway has failed");
            }
        }
    }
}
