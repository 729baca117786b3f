package checker

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a way in which a history can be wrong.
type Kind string

const (
	Lost             Kind = "lost"
	Duplicate        Kind = "duplicate"
	Reordered        Kind = "reordered"
	AbortedRead      Kind = "aborted-read"
	PartialFanOut    Kind = "partial-fan-out"
	MixedAttempts    Kind = "mixed-attempts"
	OutputAndLetter  Kind = "output-and-letter"
	WrongCount       Kind = "wrong-count"
	WrongWindow      Kind = "wrong-window"
	WrongJoin        Kind = "wrong-join"
	StaleLookUp      Kind = "stale-look-up"
	RevisionWentBack Kind = "revision-went-back"
	Corrupt          Kind = "corrupt"
	// Behind is the only kind that waiting can cure.
	Behind Kind = "not-caught-up"
)

const maxExamples = 5

// Anomaly counts the cases of one kind, and describes the first few.
type Anomaly struct {
	Kind     Kind     `json:"kind"`
	Count    int      `json:"count"`
	Examples []string `json:"examples"`
}

// Anomalies has at most one entry of each kind.
type Anomalies []Anomaly

func (all *Anomalies) Add(kind Kind, format string, args ...any) {
	at := slices.IndexFunc(*all, func(a Anomaly) bool { return a.Kind == kind })
	if at < 0 {
		at = len(*all)
		*all = append(*all, Anomaly{Kind: kind})
	}
	anomaly := &(*all)[at]
	anomaly.Count++
	if len(anomaly.Examples) < maxExamples {
		// Clipped, because a verdict starts as a shallow copy of the checker's own list.
		anomaly.Examples = append(slices.Clip(anomaly.Examples), fmt.Sprintf(format, args...))
	}
}

func (all Anomalies) Has(kind Kind) bool {
	return slices.ContainsFunc(all, func(a Anomaly) bool { return a.Kind == kind })
}

func (all Anomalies) String() string {
	var text strings.Builder
	for _, anomaly := range all {
		fmt.Fprintf(&text, "  %s × %d\n", anomaly.Kind, anomaly.Count)
		for _, example := range anomaly.Examples {
			fmt.Fprintf(&text, "    %s\n", example)
		}
	}
	return text.String()
}
