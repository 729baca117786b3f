package harness

import (
	"context"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestOffsetsAreAwaitedFromANewLeaderButNotFromAMissingTopic(t *testing.T) {
	after := func(refusals ...error) (map[int32]int64, error) {
		return listOffsets(func(context.Context, ...string) (kadm.ListedOffsets, error) {
			answer := kadm.ListedOffset{Offset: 7}
			if len(refusals) > 0 {
				answer, refusals = kadm.ListedOffset{Offset: -1, Err: refusals[0]}, refusals[1:]
			}
			return kadm.ListedOffsets{"t": {0: answer}}, nil
		}, "t")
	}
	if offsets, err := after(kerr.NotLeaderForPartition, kerr.OffsetNotAvailable); err != nil || offsets[0] != 7 {
		t.Errorf("after an election: %v, %v", offsets, err)
	}
	if _, err := after(kerr.UnknownTopicOrPartition); !errors.Is(err, kerr.UnknownTopicOrPartition) || errors.As(err, new(hopeless)) {
		t.Errorf("of a missing topic: %v", err)
	}
}
