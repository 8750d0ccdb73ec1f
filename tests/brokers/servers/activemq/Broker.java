import java.util.List;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerPluginSupport;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.ConnectionContext;
import org.apache.activemq.command.ConnectionInfo;

/** ActiveMQ Classic, in memory. The arguments are the STOMP address, the MQTT address, and each USER:PASSWORD. */
class Broker {
    public static void main(String[] arguments) throws Exception {
        var known = List.of(arguments).subList(2, arguments.length);
        var logins = new BrokerPluginSupport() {
            @Override
            public void addConnection(ConnectionContext context, ConnectionInfo login) throws Exception {
                if (login.getUserName() != null && !known.contains(login.getUserName() + ":" + login.getPassword())) {
                    throw new SecurityException("User name or password is invalid.");
                }
                super.addConnection(context, login);
            }
        };

        var broker = new BrokerService();
        broker.setPersistent(false);
        broker.setUseJmx(false);
        broker.setAdvisorySupport(false); // The tests count all that comes under `#`.
        broker.setPlugins(new BrokerPlugin[] {logins});
        broker.addConnector("stomp://" + arguments[0]);
        broker.addConnector("mqtt://" + arguments[1]);
        broker.start();
        System.out.println("ready");
        broker.waitUntilStopped();
    }
}
