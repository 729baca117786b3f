package harness

import (
	"errors"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// StockProducers are two applications that write the same topics with default settings: one on
// franz-go, which places a key by murmur2, and one on Confluent's Python client, which takes its CRC-32.
type StockProducers struct {
	franz  *kgo.Client
	python *PythonProducer
}

// StartStockProducers starts them for comma-separated brokers. The caller closes them.
func StartStockProducers(brokers string) (*StockProducers, error) {
	franz, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(brokers, ",")...))
	if err != nil {
		return nil, err
	}
	python, err := StartPythonProducer(brokers)
	if err != nil {
		franz.Close()
		return nil, err
	}
	return &StockProducers{franz, python}, nil
}

// Produce has both write at once, so that their records come in no certain order.
func (s *StockProducers) Produce(records []*kgo.Record, byPython func(*kgo.Record) bool) error {
	var franz, python []*kgo.Record
	for _, record := range records {
		record.Partition = AnyPartition
		if byPython(record) {
			python = append(python, record)
		} else {
			franz = append(franz, record)
		}
	}
	ctx, cancel := patient()
	defer cancel()
	var writing sync.WaitGroup
	var pythonErr error
	writing.Go(func() { pythonErr = s.python.Produce(python...) })
	franzErr := s.franz.ProduceSync(ctx, franz...).FirstErr()
	writing.Wait()
	return errors.Join(franzErr, pythonErr)
}

// Close ends both.
func (s *StockProducers) Close() {
	s.franz.Close()
	s.python.Close()
}
