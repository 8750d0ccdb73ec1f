import java.util.HashMap;
import java.util.Set;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/**
 * Artemis, in memory, with the addresses that `artemis create` sets up.
 * The arguments are the STOMP address, the MQTT address, and each USER:PASSWORD.
 */
class Broker {
    public static void main(String[] arguments) throws Exception {
        var passwords = new HashMap<String, String>();
        for (int at = 2; at < arguments.length; at++) {
            var login = arguments[at].split(":");
            passwords.put(login[0], login[1]);
        }
        var logins = new ActiveMQSecurityManager() {
            public boolean validateUser(String user, String password) {
                return user == null || (password != null && password.equals(passwords.get(user)));
            }

            public boolean validateUserAndRole(String user, String password, Set<Role> roles, CheckType check) {
                return validateUser(user, password);
            }
        };

        var settings = new AddressSettings()
            .setDeadLetterAddress(SimpleString.of("DLQ"))
            .setExpiryAddress(SimpleString.of("ExpiryQueue"));
        var configuration = new ConfigurationImpl()
            .setPersistenceEnabled(false)
            .setJMXManagementEnabled(false)
            .addAddressSetting("#", settings)
            .addQueueConfiguration(QueueConfiguration.of("DLQ").setRoutingType(RoutingType.ANYCAST))
            .addQueueConfiguration(QueueConfiguration.of("ExpiryQueue").setRoutingType(RoutingType.ANYCAST))
            .addAcceptorConfiguration("stomp", "tcp://" + arguments[0] + "?protocols=STOMP")
            .addAcceptorConfiguration("mqtt", "tcp://" + arguments[1] + "?protocols=MQTT");
        var server = ActiveMQServers.newActiveMQServer(configuration, null, logins, false);
        server.start();
        server.getManagementService().enableNotifications(false); // The tests count all that comes under `#`.
        System.out.println("ready");
        Thread.currentThread().join();
    }
}
