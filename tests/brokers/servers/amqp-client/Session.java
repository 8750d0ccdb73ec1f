import com.rabbitmq.client.*;
import java.util.*;
import java.util.concurrent.*;

/** Prints what RabbitMQ's Java client sees in a session with the server on a port. Arguments: PORT QUEUE. */
public class Session {
    public static void main(String[] arguments) throws Exception {
        var factory = new ConnectionFactory();
        factory.setHost("127.0.0.1");
        factory.setPort(Integer.parseInt(arguments[0]));
        String queue = arguments[1];
        try (var connection = factory.newConnection("java")) {
            System.out.println(connection.getServerProperties().get("product") + " " + connection.getChannelMax());
            var channel = connection.createChannel();
            channel.queueDeclare(queue, true, false, false, Map.of("x-queue-type", "quorum"));
            channel.addReturnListener(back -> System.out.println("returned " + back.getReplyCode()));
            channel.confirmSelect();
            var headers = Map.<String, Object>of("n", 1L, "when", new Date(5000), "list", List.of((short) 2, "a"));
            var properties = new AMQP.BasicProperties.Builder().headers(headers).userId("guest").build();
            for (int size : new int[] {0, 10, 300_000}) channel.basicPublish("", queue, properties, new byte[size]);
            channel.basicPublish("", queue + "-none", true, null, new byte[1]);
            channel.waitForConfirmsOrDie(20_000);

            var worker = connection.createChannel();
            var deliveries = new LinkedBlockingQueue<Delivery>();
            worker.txSelect();
            worker.basicQos(1);
            worker.basicConsume(queue, false, (tag, delivery) -> deliveries.add(delivery), tag -> {});
            for (int count = 0; count < 3; count++) {
                var delivery = deliveries.poll(20, TimeUnit.SECONDS);
                long tag = delivery.getEnvelope().getDeliveryTag();
                System.out.println(tag + " " + delivery.getBody().length + " " + delivery.getProperties().getHeaders().get("list"));
                worker.basicAck(tag, false);
                worker.txRollback();
                worker.basicAck(tag, true);
                worker.txCommit();
            }
            System.out.println("left " + channel.queueDelete(queue).getMessageCount());
        }
        factory.setPassword("wrong");
        try {
            factory.newConnection();
        } catch (AuthenticationFailureException refusal) {
            System.out.println(refusal.getMessage());
        }
    }
}
