package ichido.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.executiongraph.AccessExecutionVertex;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * Runs a script of SQL in one process: first to warm the JVM up, and then for good. It prints
 * "measuring" once the last job's tasks all run. Usage: SETTINGS_FOLDER BROKERS WARM_UP_SECONDS
 * WARM_UP_SCRIPT SCRIPT
 */
public final class FlinkNexmark {
  private final Configuration settings;
  private final String brokers;
  private final MiniCluster cluster;

  private FlinkNexmark(Configuration settings, String brokers) throws Exception {
    this.settings = settings;
    this.brokers = brokers;
    cluster = new MiniCluster(new MiniClusterConfiguration.Builder().setConfiguration(settings).withRandomPorts().build());
    cluster.start();
  }

  public static void main(String[] args) {
    try {
      Configuration settings = GlobalConfiguration.loadConfiguration(args[0]);
      settings.setString("execution.checkpointing.dir", Path.of(System.getProperty("java.io.tmpdir"), "checkpoints").toUri().toString());
      FlinkNexmark flink = new FlinkNexmark(settings, args[1]);
      flink.warmUp(Path.of(args[3]), Duration.ofSeconds(Long.parseLong(args[2])));
      // The measured job should not pay for the warm-up's garbage.
      System.gc();
      JobID job = flink.start(Path.of(args[4]));
      System.out.println("measuring");
      flink.cluster.requestJobResult(job).get().toJobExecutionResult(FlinkNexmark.class.getClassLoader());
    } catch (Exception failure) {
      failure.printStackTrace();
    }
    // The job has no end, so it has failed. The cluster's threads would keep the process alive.
    System.exit(1);
  }

  /** Runs a script whose input is bounded again and again, until its jobs have run for so long. */
  private void warmUp(Path script, Duration length) throws Exception {
    for (Duration left = length; left.toMillis() > 0; ) {
      JobID job = start(script);
      Instant began = Instant.now();
      var result = cluster.requestJobResult(job);
      try {
        result.get(left.toMillis(), TimeUnit.MILLISECONDS).toJobExecutionResult(getClass().getClassLoader());
      } catch (TimeoutException timeIsUp) {
        // This fails only if the job has just ended by itself.
        cluster.cancelJob(job);
        result.get();
        return;
      }
      left = left.minus(Duration.between(began, Instant.now()));
    }
  }

  /** Plans a script whose last statement is its INSERT, and returns once all of the job's tasks run. */
  private JobID start(Path script) throws Exception {
    StreamExecutionEnvironment streams = new StreamExecutionEnvironment(settings);
    StreamTableEnvironment tables = StreamTableEnvironment.create(streams);
    tables.createTemporarySystemFunction("side_input", new SideInput(brokers));
    tables.createTemporarySystemFunction("highest_bids", HighestBids.class);
    String[] statements = Files.readString(script).strip().split(";(\n|$)");
    for (int i = 0; i < statements.length - 1; i++) {
      tables.executeSql(statements[i]);
    }
    tables.createStatementSet().addInsertSql(statements[statements.length - 1]).attachAsDataStream();
    JobID job = cluster.submitJob(streams.getStreamGraph().getJobGraph()).get().getJobID();
    while (!hasStarted(cluster.getExecutionGraph(job).get())) {
      Thread.sleep(10);
    }
    return job;
  }

  private static boolean hasStarted(AccessExecutionGraph job) {
    if (job.getState().isTerminalState()) {
      return true;
    }
    boolean hasTasks = false;
    for (AccessExecutionVertex task : job.getAllExecutionVertices()) {
      ExecutionState state = task.getExecutionState();
      if (state != ExecutionState.RUNNING && state != ExecutionState.FINISHED) {
        return false;
      }
      hasTasks = true;
    }
    return hasTasks;
  }
}
