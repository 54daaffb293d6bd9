/*
 * Request and reply with Spring: a JmsTemplate asks, and a @JmsListener answers on a temporary queue.
 *
 * It needs the gateway, the queue "quotes", and an access key with Send and Listen on that, and Create:
 *
 *   mvn dependency:copy-dependencies -DoutputDirectory=lib
 *   javac -cp 'lib/*' -d lib RequestReply.java
 *   JMS_KEY_NAME=app JMS_KEY=... java -cp 'lib:lib/*' RequestReply amqp://localhost:5672 tea coffee
 */

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.Arrays;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.jms.annotation.EnableJms;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;

@Configuration
@EnableJms
public class RequestReply {
    /** The session is transacted, so a request is settled and its reply sent together or not at all. */
    @Bean
    DefaultJmsListenerContainerFactory jmsListenerContainerFactory(ConnectionFactory connections) {
        var factory = new DefaultJmsListenerContainerFactory();
        factory.setConnectionFactory(connections);
        factory.setSessionTransacted(true);
        return factory;
    }

    @Bean
    JmsTemplate jmsTemplate(ConnectionFactory connections) {
        var template = new JmsTemplate(connections);
        template.setReceiveTimeout(60_000);
        return template;
    }

    /** Spring sends what this returns to the request's JMSReplyTo. */
    @JmsListener(destination = "quotes")
    public String quote(String product) {
        return product + " costs " + product.length();
    }

    public static void main(String[] arguments) throws JMSException {
        var qpid = new JmsConnectionFactory(System.getenv("JMS_KEY_NAME"), System.getenv("JMS_KEY"), arguments[0]);

        try (var context = new AnnotationConfigApplicationContext()) {
            context.registerBean(CachingConnectionFactory.class, () -> new CachingConnectionFactory(qpid));
            context.register(RequestReply.class);
            context.refresh();

            JmsTemplate jms = context.getBean(JmsTemplate.class);
            for (String product : Arrays.copyOfRange(arguments, 1, arguments.length)) {
                Message reply = jms.sendAndReceive("quotes", session -> session.createTextMessage(product));
                System.out.println(reply == null ? "no reply" : reply.getBody(String.class));
            }
        }
    }
}
