package ichido.bench;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.streams.kstream.ValueMapper;

/**
 * Hides one field of a generic record, with the calls that a registry's serde makes once it has
 * the schema cached. The threads share it, so no decoder or record is reused.
 */
final class AvroMask implements ValueMapper<byte[], byte[]> {
  private static final int PREFIX_BYTES = 5;

  private final GenericDatumReader<GenericRecord> reader;
  private final GenericDatumWriter<GenericRecord> writer;

  AvroMask() {
    try (InputStream file = AvroMask.class.getResourceAsStream("/order.avsc")) {
      Schema schema = new Schema.Parser().parse(file);
      reader = new GenericDatumReader<>(schema);
      writer = new GenericDatumWriter<>(schema);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  @Override
  public byte[] apply(byte[] value) {
    try {
      int length = value.length - PREFIX_BYTES;
      GenericRecord order =
          reader.read(null, DecoderFactory.get().binaryDecoder(value, PREFIX_BYTES, length, null));
      order.put("email", "***");
      ByteArrayOutputStream masked = new ByteArrayOutputStream(value.length);
      masked.write(value, 0, PREFIX_BYTES);
      writer.write(order, EncoderFactory.get().directBinaryEncoder(masked, null));
      return masked.toByteArray();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
