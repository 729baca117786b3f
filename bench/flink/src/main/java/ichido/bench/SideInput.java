package ichido.bench;

import java.util.HashMap;
import java.util.Map;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.annotation.FunctionHint;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.TableFunction;

/**
 * Looks a number up in Nexmark's side input, which it reads once. Flink's Kafka connector has no
 * look-up source, and a join with the topic would cost it a shuffle and state.
 */
@FunctionHint(output = @DataTypeHint(value = "STRING", bridgedTo = StringData.class))
public final class SideInput extends TableFunction<StringData> {
  private static final long serialVersionUID = 1;
  private final String brokers;
  private transient Map<Long, StringData> rows;

  public SideInput(String brokers) {
    this.brokers = brokers;
  }

  @Override
  public void open(FunctionContext context) {
    rows = new HashMap<>();
    Tables.read(brokers, "side-input").forEach((key, value) -> rows.put(Long.valueOf(key), StringData.fromString(value)));
  }

  public void eval(Long key) {
    StringData value = rows.get(key);
    if (value != null) {
      collect(value);
    }
  }
}
