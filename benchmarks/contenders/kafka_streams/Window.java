import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** The peers' job in Kafka Streams: a 28-day window for each student, on cached RocksDB with a changelog. */
public class Window implements Processor<byte[], byte[], Void, Void> {
    static final int DAYS = 28;
    static final List<String> CHANNELS =
        List.of("content", "video", "quiz", "forum", "assignment", "navigation", "session", "other");
    static final int NEWEST = 4 * DAYS * CHANNELS.size();
    static final ObjectReader JSON = new ObjectMapper().readerFor(Event.class);
    static final List<KeyValueStore<String, byte[]>> STORES = new ArrayList<>(); // One to a partition.
    static long seen, expiredClicks, warmAt, doneAt;

    @JsonIgnoreProperties(ignoreUnknown = true)
    public static class Event {
        public String type, time, student, channel = "other";
        public int count = 1;
    }

    private KeyValueStore<String, byte[]> windows;

    @Override
    public void init(ProcessorContext<Void, Void> context) {
        windows = context.getStateStore("windows");
        STORES.add(windows);
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        try {
            Event event = JSON.readValue(record.value());
            if (event.type.equals("activity")) count(new String(record.key()) + "/" + event.student, event);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        if (++seen == warmAt || seen == doneAt) System.out.println(seen);
        if (seen == doneAt) System.out.println(storedClicks() + expiredClicks);
    }

    private void count(String key, Event event) {
        int day = (int) LocalDate.parse(event.time.substring(0, 10)).toEpochDay();
        byte[] stored = windows.get(key);
        ByteBuffer window = stored == null ? ByteBuffer.allocate(NEWEST + 4).putInt(NEWEST, day) : ByteBuffer.wrap(stored.clone());
        for (int fresh = Math.max(window.getInt(NEWEST), day - DAYS) + 1; fresh <= day; fresh++) {
            for (int channel = 0; channel < CHANNELS.size(); channel++) {
                expiredClicks += window.getInt(cell(fresh, channel));
                window.putInt(cell(fresh, channel), 0);
            }
            window.putInt(NEWEST, fresh);
        }
        if (day > window.getInt(NEWEST) - DAYS) {
            int cell = cell(day, CHANNELS.indexOf(event.channel));
            window.putInt(cell, window.getInt(cell) + event.count);
        }
        windows.put(key, window.array());
    }

    private static long storedClicks() {
        long clicks = 0;
        for (KeyValueStore<String, byte[]> store : STORES) {
            try (KeyValueIterator<String, byte[]> all = store.all()) {
                while (all.hasNext()) {
                    ByteBuffer window = ByteBuffer.wrap(all.next().value);
                    while (window.position() < NEWEST) clicks += window.getInt();
                }
            }
        }
        return clicks;
    }

    private static int cell(int day, int channel) {
        return 4 * (day % DAYS * CHANNELS.size() + channel);
    }

    /** Arguments: broker, topic, partitions, and the message counts at which it is warm and done. */
    public static void main(String[] arguments) {
        warmAt = Long.parseLong(arguments[3]);
        doneAt = Long.parseLong(arguments[4]);
        Properties settings = new Properties();
        settings.put("application.id", "streams-" + arguments[1]);
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("state.dir", "state");
        settings.put("commit.interval.ms", 20_000);
        settings.put("statestore.cache.max.bytes", 256 << 20); // Holds every window. The default is 10 MB.
        Topology topology = new Topology()
            .addSource("events", Serdes.ByteArray().deserializer(), Serdes.ByteArray().deserializer(), arguments[1])
            .addProcessor("window", Window::new, "events")
            .addStateStore(
                Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore("windows"), Serdes.String(), Serdes.ByteArray())
                    .withCachingEnabled(),
                "window");
        new KafkaStreams(topology, settings).start();
    }
}
