package ichido.bench;

import java.util.Arrays;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.annotation.FunctionHint;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.AggregateFunction;
import org.apache.flink.types.Row;

/** Gathers the bids with the highest price. Unlike a join or a rank, Flink can do this in two phases. */
@FunctionHint(output = @DataTypeHint(HighestBids.BIDS))
public final class HighestBids extends AggregateFunction<Row[], HighestBids.Highest> {
  private static final long serialVersionUID = 1;
  static final String BIDS = "ARRAY<ROW<auction BIGINT, bidder BIGINT, price BIGINT, date_time BIGINT, extra STRING>>";

  /** Public, so that Flink can store it. */
  public static final class Highest {
    public long price;
    public @DataTypeHint(BIDS) Row[] bids = {};

    private void add(long bidPrice, Row bid) {
      int kept = bidPrice > price ? 0 : bids.length;
      bids = Arrays.copyOf(bids, kept + 1);
      bids[kept] = bid;
      price = bidPrice;
    }
  }

  @Override
  public Highest createAccumulator() {
    return new Highest();
  }

  public void accumulate(
      Highest highest, Long auction, Long bidder, Long price, Long time,
      @DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData extra) {
    if (price >= highest.price) {
      highest.add(price, Row.of(auction, bidder, price, time, extra.toString()));
    }
  }

  public void merge(Highest highest, Iterable<Highest> parts) {
    for (Highest part : parts) {
      if (part.price >= highest.price) {
        for (Row bid : part.bids) {
          highest.add(part.price, Row.copy(bid));
        }
      }
    }
  }

  @Override
  public Row[] getValue(Highest highest) {
    return highest.bids;
  }
}
