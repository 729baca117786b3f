package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
	"ichido/tests/stock"
)

const transactionLimit = 20 * time.Second

// producer is a stock client with a transactional id and time-out, and otherwise its default settings.
type producer interface {
	// transact gives up when the context ends. After an error, the producer must be closed.
	transact(ctx context.Context, records []*kgo.Record, commit bool) error
	close()
}

// franzProducer places a key by murmur2, as Java's client does.
type franzProducer struct{ client *kgo.Client }

func startFranz(brokers, topic string) (producer, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.DefaultProduceTopic(topic),
		kgo.TransactionalID(topic+".franz"), kgo.TransactionTimeout(transactionLimit))
	if err != nil {
		return nil, err
	}
	return franzProducer{client}, nil
}

func (p franzProducer) transact(ctx context.Context, records []*kgo.Record, commit bool) error {
	// Closing the client is what frees a send that the brokers leave unanswered.
	defer context.AfterFunc(ctx, p.close)()
	if err := p.client.BeginTransaction(); err != nil {
		return err
	}
	if err := p.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	return p.client.EndTransaction(ctx, kgo.TransactionEndTry(commit))
}

func (p franzProducer) close() { p.client.Close() }

// pythonProducer is Confluent's client, which places a key by its CRC-32. It ends when its input does.
type pythonProducer struct {
	cmd      *exec.Cmd
	requests *json.Encoder
	replies  *bufio.Reader
	stderr   bytes.Buffer
}

func startPython(brokers, topic string) (producer, error) {
	python, err := harness.Python()
	if err != nil {
		return nil, err
	}
	p := &pythonProducer{}
	p.cmd = exec.Command(python, "-c", stock.Transact, brokers, topic, topic+".python", fmt.Sprint(transactionLimit.Milliseconds()))
	p.cmd.Stderr = &p.stderr
	stdin, inErr := p.cmd.StdinPipe()
	stdout, outErr := p.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p.requests, p.replies = json.NewEncoder(stdin), bufio.NewReader(stdout)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *pythonProducer) transact(ctx context.Context, records []*kgo.Record, commit bool) error {
	defer context.AfterFunc(ctx, func() { _ = p.cmd.Process.Kill() })()
	rows := make([][]any, len(records))
	for i, r := range records {
		rows[i] = []any{r.Key, r.Value, r.Timestamp.UnixMilli()}
	}
	err := p.requests.Encode(map[string]any{"commit": commit, "records": rows})
	if err == nil {
		_, err = p.replies.ReadString('\n')
	}
	if err != nil {
		p.close() // Only then is its error output whole.
		return fmt.Errorf("the Python producer failed: %w\n%s", err, &p.stderr)
	}
	return nil
}

func (p *pythonProducer) close() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
