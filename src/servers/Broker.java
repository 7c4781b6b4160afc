import java.lang.reflect.Field;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.broker.BrokerStartup;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.ha.DefaultHAService;

/** Starts a stock broker without its replication listener, which cannot be bound to loopback. */
class Broker {
    public static void main(String[] arguments) throws ReflectiveOperationException {
        BrokerController broker = BrokerStartup.createBrokerController(arguments);
        Field replication = DefaultMessageStore.class.getDeclaredField("haService");
        replication.setAccessible(true);
        replication.set(broker.getMessageStore(), new DefaultHAService() {
            @Override
            public void start() {}
        });
        BrokerStartup.start(broker);
    }
}
