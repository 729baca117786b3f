package ichido.bench;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.kafka.streams.kstream.ValueMapper;

/** Hides one field of a JSON object. */
final class Mask implements ValueMapper<byte[], byte[]> {
  private static final ObjectMapper JSON = new ObjectMapper();

  private final String field;

  Mask(String field) {
    this.field = field;
  }

  @Override
  public byte[] apply(byte[] value) {
    try {
      ObjectNode object = (ObjectNode) JSON.readTree(value);
      if (object.has(field)) {
        object.put(field, "***");
      }
      return JSON.writeValueAsBytes(object);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
