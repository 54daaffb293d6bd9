import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.azure.servicebus.jms.ServiceBusJmsConnectionFactory;
import com.azure.servicebus.jms.ServiceBusJmsConnectionFactorySettings;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.After;
import org.junit.Before;
import org.junit.Rule;
import org.junit.function.ThrowingRunnable;
import org.junit.rules.Timeout;

/** What every test starts with: a connection that has all rights, and a session of it. */
public abstract class Scenario {
    /** So many milliseconds that only a fault reaches them. */
    static final long PATIENCE = 1000 * Long.parseLong(System.getenv().getOrDefault("PG_TEST_TIMEOUT_DEFAULT", "180"));

    static final Database.Key MANAGER = Database.newKey("'manage'");

    @Rule
    public final Timeout timeout = Timeout.millis(2 * PATIENCE);

    Connection connection;
    Session session;
    private final List<Connection> connections = new ArrayList<>();

    ConnectionFactory factory(Database.Key key) throws Exception {
        return qpid(Gateway.shared().url(), key);
    }

    static ConnectionFactory qpid(String url, Database.Key key) {
        return new JmsConnectionFactory(key.name(), key.secret(), url);
    }

    /** It has TLS, no prefetch, and reconnects by itself. */
    static ConnectionFactory azure(Database.Key key) throws Exception {
        Gateway.shared();
        return new ServiceBusJmsConnectionFactory(
            "Endpoint=sb://localhost/;SharedAccessKeyName=%s;SharedAccessKey=%s".formatted(key.name(), key.secret()),
            new ServiceBusJmsConnectionFactorySettings());
    }

    @Before
    public void open() throws Exception {
        connection = connect(null);
        session = connection.createSession();
    }

    @After
    public void closeConnections() throws JMSException {
        for (Connection each : connections) {
            each.close();
        }
    }

    Connection connect(String clientId) throws Exception {
        return connect(factory(MANAGER), clientId);
    }

    /** The connection is started, and is closed after the test.  The client id may be null. */
    Connection connect(ConnectionFactory factory, String clientId) throws JMSException {
        Connection opened = factory.createConnection();
        connections.add(opened);
        if (clientId != null) {
            opened.setClientID(clientId);
        }
        opened.start();
        return opened;
    }

    /** Each setting is a named argument of sb.create_queue(). */
    Queue queue(String... settings) throws JMSException {
        return session.createQueue(Database.sql("SELECT sb.create_queue('%s'%s)", Database.newName(),
            settings.length == 0 ? "" : ", " + String.join(", ", settings)));
    }

    Topic topic() throws JMSException {
        return session.createTopic(Database.sql("SELECT sb.create_topic('%s')", Database.newName()));
    }

    /** Sends each text, which is its property "name" too. */
    void send(Destination destination, String... texts) throws JMSException {
        send(session, destination, texts);
    }

    static void send(Session session, Destination destination, String... texts) throws JMSException {
        try (MessageProducer producer = session.createProducer(destination)) {
            for (String text : texts) {
                Message message = session.createTextMessage(text);
                message.setStringProperty("name", text);
                producer.send(message);
            }
        }
    }

    static Message take(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE);
        assertNotNull("no message came", message);
        return message;
    }

    /** The texts of all that the consumer can have now, with a space between each two. */
    static String drain(MessageConsumer consumer) throws JMSException {
        List<String> texts = new ArrayList<>();
        for (Message message; (message = consumer.receiveNoWait()) != null;) {
            texts.add(message.getBody(String.class));
        }
        return String.join(" ", texts);
    }

    /** Each message as "body:state:delivery count". */
    static String stored(String entity) {
        return Database.sql("SELECT concat_ws(':', body, state, delivery_count) FROM sb.peek('%s', 1000)", entity);
    }

    static boolean exists(String entity) {
        return Database.sql("SELECT count(*) FROM sb.entities WHERE entity = '%s'", entity).equals("1");
    }

    /** The topic's subscriptions, each as "durable|shared". */
    static String subscriptions(Topic topic) throws JMSException {
        return Database.sql("SELECT durable, shared FROM sb.entities WHERE entity ^@ '%s/' ORDER BY 1, 2", topic.getTopicName());
    }

    static void until(Callable<Boolean> condition) throws Exception {
        long deadline = System.currentTimeMillis() + PATIENCE;
        while (!condition.call()) {
            assertTrue("the condition did not come true", System.currentTimeMillis() < deadline);
            Thread.sleep(10);
        }
    }

    static void awaitEqual(String expected, Callable<String> actual) throws Exception {
        try {
            until(() -> expected.equals(actual.call()));
        } catch (AssertionError late) {
            assertEquals(expected, actual.call());
        }
    }

    static void assertRefused(String mention, ThrowingRunnable call) {
        String message = assertThrows(JMSException.class, call).getMessage();
        assertTrue(message, message.contains(mention));
    }
}
