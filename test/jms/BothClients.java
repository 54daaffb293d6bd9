import jakarta.jms.ConnectionFactory;
import java.util.List;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

/** Runs each test with Qpid JMS, and again with azure-servicebus-jms. */
@RunWith(Parameterized.class)
public abstract class BothClients extends Scenario {
    @Parameterized.Parameter
    public String client;

    @Parameterized.Parameters(name = "{0}")
    public static List<String> clients() {
        return List.of("qpid", "azure");
    }

    @Override
    ConnectionFactory factory(Database.Key key) throws Exception {
        return client.equals("azure") ? azure(key) : super.factory(key);
    }
}
