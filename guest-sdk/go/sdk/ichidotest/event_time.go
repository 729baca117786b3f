//go:build !wasip1

package ichidotest

import (
	"math"
	"slices"

	"ichido"
)

const never = math.MinInt64

// input is how far one input has come, in Unix milliseconds.
type input struct {
	reached int64
	idle    bool
	// waiting holds the timestamps that do not count yet.
	waiting []int64
}

func (h *Host) input(topic string) *input {
	if h.inputs[topic] == nil {
		h.inputs[topic] = &input{reached: never}
	}
	return h.inputs[topic]
}

// eventTime is the least time of the inputs that are not idle, or the greatest if all are.
func (h *Host) eventTime() int64 {
	for _, topic := range slices.Concat(h.Inputs, h.UpstreamInputs) {
		h.input(topic)
	}
	wallTime, hasWallTime := h.fake.Now[uint32(ichido.WallTime)]
	var active []int64
	greatest := int64(never)
	for _, input := range h.inputs {
		input.waiting = slices.DeleteFunc(input.waiting, func(timestamp int64) bool {
			counts := !hasWallTime || timestamp <= wallTime
			if counts {
				input.reached = max(input.reached, timestamp-h.OutOfOrder.Milliseconds())
			}
			return counts
		})
		if greatest = max(greatest, input.reached); !input.idle {
			active = append(active, input.reached)
		}
	}
	return slices.Min(append(active, greatest))
}
