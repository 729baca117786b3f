package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"ichido/tests/harness"
)

// backfillInJava builds a rival's folder, and runs the main class and arguments that it is given.
func (r *rig) backfillInJava(name, folder string, hourUpdates bool, program func(input, run string) []string) (result backfillResult, err error) {
	maven := exec.Command("mvn", "--batch-mode", "--quiet", "--file", folder+"/pom.xml", "clean", "compile")
	if output, err := maven.CombinedOutput(); err != nil {
		return result, fmt.Errorf("building it needs Maven and a JDK 17 or later, in bench/: %w\n%s", err, output)
	}
	h, run := history(*records), r.newRun()
	if err := errors.Join(r.preload(h, dealtRound), r.kafka.CreateTopic(run+"-minutes", partitions), r.kafka.CreateTopic(run+"-hours", partitions)); err != nil {
		return result, err
	}
	java := &harness.Process{Path: "java", LogPath: filepath.Join(r.dir, run+".log"), Args: append([]string{
		"-cp", folder + "/target/classes:" + folder + "/target/dependency/*", "-Djava.io.tmpdir=" + r.dir,
		// Streams would log each record that it drops.
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
	}, program(h.topic(dealtRound), run)...)}
	if err := java.Start(); err != nil {
		return result, err
	}
	defer java.Kill()
	if result, err = r.awaitBackfill(h, run, []string{run}, java, hourUpdates); err == nil {
		fmt.Print(backfillHeading, result.row(name))
	}
	return result, err
}

func backfillInStreams(r *rig) error {
	_, err := r.backfillInJava("Kafka Streams", "streams", true, func(input, run string) []string {
		return []string{
			"ichido.bench.Main", "totals", input, run, "streams/streams.properties",
			"bootstrap.servers=" + r.brokers, "application.id=" + run, "state.dir=" + filepath.Join(r.dir, run),
		}
	})
	return err
}

// backfillInFlink runs Ichido and Flink in turn, and compares the medians of their CPU times.
func backfillInFlink(r *rig) error {
	var ours, theirs []float64
	for range *rounds {
		ichido, err := r.backfillInIchido(history(*records))
		if err != nil {
			return err
		}
		flink, err := r.backfillInJava("Flink", "flink", false, func(input, run string) []string {
			return []string{"-XX:+UseParallelGC", "-Xmx1g", "ichido.bench.FlinkTotals", r.brokers, input, run}
		})
		if err != nil {
			return err
		}
		fmt.Print(ichido.row("Ichido"))
		if ichido.minutes.wrong+ichido.hours.wrong+flink.minutes.wrong+flink.hours.wrong > 0 {
			return errors.New("some totals are wrong")
		}
		ours, theirs = append(ours, ichido.cpuSeconds), append(theirs, flink.cpuSeconds)
	}
	ratio := median(theirs) / median(ours)
	fmt.Printf("\n`windows_vs_flink`, in records a CPU-second: %.2f\n", ratio)
	if *jsonFile == "" {
		return nil
	}
	text, err := json.Marshal(map[string]any{"ratios": map[string]float64{"windows_vs_flink": ratio}})
	return errors.Join(err, os.WriteFile(*jsonFile, append(text, '\n'), 0o644))
}
