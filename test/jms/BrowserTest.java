import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;

import jakarta.jms.*;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import org.junit.Test;

/** Browsers, and selectors wherever they may stand. */
public class BrowserTest extends BothClients {
    private static String browse(Session session, Queue queue, String selector) throws JMSException {
        List<String> texts = new ArrayList<>();
        try (QueueBrowser browser = session.createBrowser(queue, selector)) {
            for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements();) {
                texts.add(((Message) messages.nextElement()).getBody(String.class));
            }
        }
        return String.join(" ", texts);
    }

    @Test
    public void aBrowserShowsWhatIsDueAndTakesNothing() throws Exception {
        Queue queue = queue();
        assertEquals("", browse(session, queue, null));
        send(queue, "a");
        Database.sql("SELECT sb.send('%s', 'later', scheduled_at => now() + '1 hour')", queue.getQueueName());
        send(queue, "b");
        assertEquals("a b", browse(session, queue, null));
        assertEquals("a:active:0 later:scheduled:0 b:active:0", stored(queue.getQueueName()));
    }

    @Test
    public void aSelectorFindsTheFewInALongQueue() throws Exception {
        Queue queue = queue();
        Database.sql("SELECT count(sb.send('%s', n::text, content_type => 'text/plain', properties => jsonb_build_object('n', n)))"
            + " FROM generate_series(1, 1200) n", queue.getQueueName());
        assertEquals("1 500 501 1200", browse(session, queue, "n = 1 OR n BETWEEN 500 AND 501 OR n > 1199"));
        assertEquals("", browse(session, queue, "N = 1"));
    }

    @Test
    public void browsingTakesOnlyPeek() throws Exception {
        Queue queue = queue();
        send(queue, "a");
        assertEquals("a", browse(connect(factory(Database.newKey("'peek'")), null).createSession(), queue, null));
        Session sender = connect(factory(Database.newKey("'send'")), null).createSession();
        assertThrows(JMSSecurityException.class, () -> browse(sender, queue, null));
    }

    @Test
    public void selectorsSeeTheHeaders() throws Exception {
        Queue queue = queue();
        Topic topic = topic();
        String selector = "JMSPriority > 6 AND JMSDeliveryMode = 'PERSISTENT' AND JMSType = 'order' AND JMSTimestamp > 0"
            + " AND JMSCorrelationID = 'it''s' AND JMSMessageID LIKE 'ID:%' AND JMSXGroupSeq = 3 AND urgent";
        MessageConsumer subscriber = session.createConsumer(topic, selector);
        MessageProducer producer = session.createProducer(null);
        TextMessage message = session.createTextMessage();
        message.setJMSType("order");
        message.setJMSCorrelationID("it's");
        message.setIntProperty("JMSXGroupSeq", 3);
        message.setBooleanProperty("urgent", true);
        for (Destination destination : List.of(topic, queue)) {
            message.setText("low");
            producer.send(destination, message, DeliveryMode.PERSISTENT, 4, 0);
            message.setText("fleeting");
            producer.send(destination, message, DeliveryMode.NON_PERSISTENT, 7, 0);
            message.setText("wanted");
            producer.send(destination, message, DeliveryMode.PERSISTENT, 7, 0);
        }
        assertEquals("wanted", drain(subscriber));
        assertEquals("wanted", browse(session, queue, selector));
        assertEquals("wanted", browse(session, queue, "JMSMessageID = '" + message.getJMSMessageID() + "'"));
    }

    @Test
    public void whatCannotBeServedIsRefused() throws Exception {
        Queue queue = queue();
        Topic topic = topic();
        assertRefused("cannot be selected on", () -> browse(session, queue, "JMSXDeliveryCount > 1"));
        assertRefused("cannot be selected on", () -> session.createConsumer(topic, "JMSRedelivered"));
        assertRefused("no-local", () -> session.createConsumer(topic, null, true));
        send(queue, "a");
        assertRefused("jms-selector", () -> session.createConsumer(queue, "name = 'b'"));
        assertEquals("a:active:0", stored(queue.getQueueName()));
        assertEquals("", subscriptions(topic));
    }
}
