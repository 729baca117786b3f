package checker

import "slices"

// stage is one transform of the chain.
type stage struct {
	name    string
	input   Stream
	outputs []Stream
	letters Stream
	// What a record of this fate may come to.
	mayPass, mayFail func(Fate) bool
}

func alwaysFails(fate Fate) bool { return fate == Refused || fate == Trapping }

var (
	split = stage{
		name: "split", input: Input, outputs: []Stream{Left, Right}, letters: SplitLetters,
		mayPass: func(Fate) bool { return true },
		mayFail: func(fate Fate) bool { return fate == Flaky },
	}
	count = stage{
		name: "count", input: Left, outputs: []Stream{Counts}, letters: CountLetters,
		mayPass: func(fate Fate) bool { return !alwaysFails(fate) },
		mayFail: alwaysFails,
	}
)

// Verdict judges the history as if it were complete, so it holds only once every stream has been
// read to its end. It changes nothing, and may be asked again.
func (c *Checker) Verdict() Anomalies {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := slices.Clone(c.anomalies)
	for series := range uint8(SeriesCount) {
		c.account(split, series, &found)
		if !c.config.SplitOnly {
			c.account(count, series, &found)
		}
	}
	for key, seen := range c.counters {
		if len(seen.ahead) > 0 {
			found.Add(WrongCount, "key %x passes over the count %d", key, seen.whole+1)
		}
	}
	if !c.config.SplitOnly {
		c.checkTime(&found)
	}
	return found
}

// account requires one outcome, outputs or a letter, for each attempt that a record is owed:
// the first, and one more for each of its letters that was redriven.
func (c *Checker) account(s stage, series uint8, found *Anomalies) {
	traces := c.traces[series]
	// Walking backwards tells a hole, which later records of the key have passed, from an unfinished tail.
	var passed [256]bool
	for seq := len(traces) - 1; seq >= 0; seq-- {
		id, t := ID{series, uint32(seq)}, traces[seq]
		outputs := 0
		for _, stream := range s.outputs {
			if t.seen[stream] {
				outputs++
			}
		}
		letters := c.letters[letterKey{s.letters, id}]
		outcomes := min(outputs, 1) + len(letters)
		owed := 1 + c.countRedriven(s.letters, letters)

		switch {
		case !t.seen[s.input]:
			if outcomes > 0 {
				found.Add(AbortedRead, "%s handled record %s, which %s never committed", s.name, id, s.input)
			}
		case outputs > 0 && outputs < len(s.outputs):
			found.Add(PartialFanOut, "record %s is in left: %t, in right: %t", id, t.seen[Left], t.seen[Right])
		case outcomes > owed && outputs > 0:
			found.Add(OutputAndLetter, "%s gave record %s output, and letters at %v", s.name, id, letters)
		case outcomes > owed:
			found.Add(Duplicate, "%s gave record %s letters at %v for %d attempts", s.name, id, letters, owed)
		case outputs > 0 && !s.mayPass(id.Fate()), len(letters) > 0 && !s.mayFail(id.Fate()):
			found.Add(Corrupt, "%s gave record %s, of fate %d, %d outputs and %d letters", s.name, id, id.Fate(), outputs, len(letters))
		case outcomes == 0 && passed[id.keyByte()] && (s.input == Input || id.Fate() != Flaky): // those reach Left late
			found.Add(Lost, "%s passed over record %s", s.name, id)
		case outcomes < owed:
			found.Add(Behind, "%s has made %d of %d attempts at record %s", s.name, outcomes, owed, id)
		}
		if outputs > 0 && id.Fate() != Flaky {
			passed[id.keyByte()] = true
		}
	}
}

func (c *Checker) countRedriven(stream Stream, letters []position) int {
	redriven := 0
	for _, letter := range letters {
		if ends := c.redriven[stream]; int(letter.partition) < len(ends) && letter.offset < ends[letter.partition] {
			redriven++
		}
	}
	return redriven
}
