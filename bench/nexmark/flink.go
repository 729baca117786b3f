package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	"ichido/tests/harness"
)

func buildFlink() error {
	maven := exec.Command("mvn", "--batch-mode", "--quiet", "--file", "flink/pom.xml", "clean", "compile")
	if output, err := maven.CombinedOutput(); err != nil {
		return fmt.Errorf("building Flink's side needs Maven and a JDK 17 or later, in bench/: %w\n%s", err, output)
	}
	return nil
}

// startFlink starts a JVM that warms up on a query. Start-up is over once the tasks of its last job run.
func (r *rig) startFlink(j *job, q query) error {
	warmUpScript := script{Brokers: r.broker.Addr, Name: j.name + "-warm-up", IsBounded: true}
	measuredScript := script{Brokers: r.broker.Addr, Name: j.name}
	dir := filepath.Join(r.dir, j.name)
	warmUpPath, measuredPath := filepath.Join(dir, "warm-up.sql"), filepath.Join(dir, "measured.sql")
	err := errors.Join(os.MkdirAll(r.stateDir(j.name), 0o755), r.kafka.CreateTopic(warmUpScript.Name, partitions),
		warmUpScript.write(q, warmUpPath), measuredScript.write(q, measuredPath))
	if err != nil {
		return err
	}
	java := &harness.Process{Path: "java", LogPath: filepath.Join(dir, "flink.log"), Args: []string{
		"-cp", "flink/target/classes:flink/target/dependency/*", "-Djava.io.tmpdir=" + r.stateDir(j.name),
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-XX:+UseParallelGC", "-Xms4g", "-Xmx4g",
		// A compiler thread that ended would take the record of its CPU time with it.
		"-XX:-UseDynamicNumberOfCompilerThreads",
		"ichido.bench.FlinkNexmark", "nexmark/flink", r.broker.Addr, fmt.Sprint(int(warmUp.Seconds())), warmUpPath, measuredPath,
	}}
	j.process, j.trouble = java, func() string { return java.LogTail(60) }
	if err := java.Start(); err != nil {
		return err
	}
	// Not harness.Wait, which backs off: the moment is measured.
	deadline := time.Now().Add(*warmUp + 3*harness.Patience)
	for !strings.Contains(java.Log(), "measuring\n") {
		if !java.Running() || time.Now().After(deadline) {
			return fmt.Errorf("it did not start:\n%s", j.trouble())
		}
		time.Sleep(10 * time.Millisecond)
	}
	j.began, err = r.usage(java)
	return err
}

// A script fills in a query's SQL. Name is that of its output, its group and its transactions.
type script struct {
	Brokers, Name string
	IsBounded     bool
	Topic         string
}

// Input is for the table of one source.
func (s script) Input(topic string) script {
	s.Topic = topic
	return s
}

func (s script) write(q query, path string) error {
	sql, err := template.ParseFiles("nexmark/flink/"+q.name+".sql", "nexmark/flink/kafka.tmpl")
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := sql.Execute(&text, s); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}
