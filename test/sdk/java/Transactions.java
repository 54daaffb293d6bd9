import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import com.azure.messaging.servicebus.ServiceBusSenderClient;
import com.azure.messaging.servicebus.ServiceBusTransactionContext;
import com.azure.messaging.servicebus.models.AbandonOptions;
import com.azure.messaging.servicebus.models.CompleteOptions;
import com.azure.messaging.servicebus.models.DeadLetterOptions;
import com.azure.messaging.servicebus.models.DeferOptions;
import com.fasterxml.jackson.databind.JsonNode;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;

/** The operations that begin, end or name a transaction. */
final class Transactions {
    private final List<ServiceBusTransactionContext> begun = new ArrayList<>();

    private ServiceBusTransactionContext named(JsonNode request) {
        return begun.get(request.get("transaction").asInt());
    }

    Object useSender(String operation, JsonNode request, ServiceBusSenderClient sender) {
        List<ServiceBusMessage> outgoing = Convert.map(request.path("messages"), Convert::build);

        switch (operation) {
            case "begin" -> {
                begun.add(sender.createTransaction());
                return begun.size() - 1;
            }
            case "commit" -> sender.commitTransaction(named(request));
            case "roll_back" -> sender.rollbackTransaction(named(request));
            case "send" -> sender.sendMessage(Convert.build(request.get("message")), named(request));
            case "send_batch" -> sender.sendMessages(outgoing, named(request));
            case "schedule" -> {
                Instant at = Instant.ofEpochMilli(request.get("at").asLong());
                return sender.scheduleMessages(outgoing, at.atOffset(ZoneOffset.UTC), named(request));
            }
            default -> throw new UnsupportedOperationException(operation);
        }
        return null;
    }

    void settle(
        String operation, JsonNode request, ServiceBusReceiverClient receiver, ServiceBusReceivedMessage message) {
        ServiceBusTransactionContext transaction = named(request);

        switch (operation) {
            case "complete" -> receiver.complete(message, new CompleteOptions().setTransactionContext(transaction));
            case "abandon" -> receiver.abandon(message, new AbandonOptions().setTransactionContext(transaction));
            case "defer" -> receiver.defer(message, new DeferOptions().setTransactionContext(transaction));
            case "dead_letter" -> receiver.deadLetter(message, new DeadLetterOptions()
                .setDeadLetterReason(Convert.text(request, "reason")).setTransactionContext(transaction));
            default -> throw new UnsupportedOperationException(operation);
        }
    }
}
