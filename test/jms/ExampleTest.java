import static org.junit.Assert.assertEquals;

import java.util.List;
import org.junit.Test;

/** Runs examples/jms with its own libraries, and with no more rights than it says that it needs. */
public class ExampleTest {
    @Test(timeout = 600_000)
    public void springAsksAndAnswers() throws Exception {
        Database.sql("SELECT sb.create_queue('quotes')");
        Database.Key key = Database.newKey("'send', entity => 'quotes'", "'listen', entity => 'quotes'", "'create'");
        String built = System.getProperty("example");
        var builder = new ProcessBuilder("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", built + ":" + built + "/*",
            "RequestReply", Gateway.shared().url(), "tea", "coffee").redirectError(ProcessBuilder.Redirect.INHERIT);
        builder.environment().put("JMS_KEY_NAME", key.name());
        builder.environment().put("JMS_KEY", key.secret());

        Process example = builder.start();
        assertEquals(List.of("tea costs 3", "coffee costs 6"), example.inputReader().lines().toList());
        assertEquals(0, example.waitFor());
        assertEquals("", Scenario.stored("quotes"));
    }
}
