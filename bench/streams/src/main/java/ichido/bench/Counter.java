package ichido.bench;

import java.nio.charset.StandardCharsets;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.processor.api.FixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/**
 * Emits each key's running count, for every record.
 *
 * <p>The DSL's count() emits every update only with its cache off, and then writes RocksDB and the
 * changelog for every record. A processor can keep the cache.
 */
final class Counter implements FixedKeyProcessor<byte[], byte[], byte[]> {
  static final String STORE = "counts";

  private FixedKeyProcessorContext<byte[], byte[]> context;
  private KeyValueStore<byte[], Long> counts;

  static StoreBuilder<KeyValueStore<byte[], Long>> store() {
    return Stores.keyValueStoreBuilder(
            Stores.persistentKeyValueStore(STORE), Serdes.ByteArray(), Serdes.Long())
        .withCachingEnabled();
  }

  @Override
  public void init(FixedKeyProcessorContext<byte[], byte[]> context) {
    this.context = context;
    this.counts = context.getStateStore(STORE);
  }

  @Override
  public void process(FixedKeyRecord<byte[], byte[]> record) {
    Long before = counts.get(record.key());
    long count = before == null ? 1 : before + 1;
    counts.put(record.key(), count);
    context.forward(record.withValue(Long.toString(count).getBytes(StandardCharsets.US_ASCII)));
  }
}
