package checker

import "encoding/binary"

// Windows and joined records are judged against a batch computation over the committed input.

type windowKey struct {
	stream Stream
	task   uint8
	start  int64 // after the epoch
}

type windowTotal struct {
	records uint32
	sum     uint64
}

// What join says that it saw of a record, in the last byte of its output.
const (
	sawInput = 1 << iota
	sawCount
	sawRow
)

func (c *Checker) observeWindow(r Record) {
	if len(r.Value) != windowSize {
		c.anomalies.Add(Corrupt, "%s holds %x", r.place(), r.Value)
		return
	}
	key := windowKey{r.Stream, r.Value[0], int64(binary.BigEndian.Uint64(r.Value[1:])) - c.config.EpochMillis}
	if _, again := c.windows[key]; again {
		c.anomalies.Add(Duplicate, "window %v is there again at %s", key, r.place())
		return
	}
	c.windows[key] = windowTotal{binary.BigEndian.Uint32(r.Value[9:]), binary.BigEndian.Uint64(r.Value[13:])}
}

func (c *Checker) observeJoined(r Record, id ID) {
	if c.joined[id] {
		c.anomalies.Add(Duplicate, "record %s is there again at %s", id, r.place())
		return
	}
	c.joined[id] = true
	saw, want := r.Value[inputSize], byte(sawInput|sawCount)
	if alwaysFails(id.Fate()) {
		want = sawInput
	}
	if saw&^sawRow != want || !id.isJoined() {
		c.anomalies.Add(WrongJoin, "record %s at %s was joined with input: %t, count: %t", id, r.place(), saw&sawInput != 0, saw&sawCount != 0)
	} else if saw&sawRow == 0 {
		c.anomalies.Add(StaleLookUp, "record %s at %s missed its row", id, r.place())
	}
}

// horizon bounds event time at the end of a run. Records that fail on the way may move no clock.
type horizon struct{ least, most int64 }

func (c *Checker) eachInput(visit func(ID)) {
	for series, traces := range c.traces {
		for seq, t := range traces {
			if t.seen[Input] {
				visit(ID{uint8(series), uint32(seq)})
			}
		}
	}
}

func (c *Checker) checkTime(found *Anomalies) {
	var end horizon
	windows := map[windowKey]windowTotal{}
	add := func(stream Stream, id ID) {
		key := windowKey{stream, c.tasks[id.key()], id.Millis() - id.Millis()%WindowMillis}
		windows[key] = windowTotal{windows[key].records + 1, windows[key].sum + uint64(id.amount())}
	}
	c.eachInput(func(id ID) {
		end.most = max(end.most, id.Millis()-DisorderMillis)
		if id.Fate() == Plain {
			end.least = max(end.least, id.Millis()-DisorderMillis)
			add(Windows, id)
		}
		if id.Fate() != Flaky {
			add(Totals, id)
		}
	})
	c.checkWindows(windows, end, found)
	c.checkJoined(end, found)
}

func (c *Checker) checkWindows(all map[windowKey]windowTotal, end horizon, found *Anomalies) {
	newest := map[windowKey]int64{}
	for key, total := range c.windows {
		task := windowKey{stream: key.stream, task: key.task}
		newest[task] = max(newest[task], key.start)
		if key.start+WindowMillis > end.most {
			found.Add(WrongWindow, "window %v was emitted, but is not due", key)
		} else if total != all[key] {
			found.Add(WrongWindow, "window %v has %+v, not %+v", key, total, all[key])
		}
	}
	for key := range all {
		switch _, emitted := c.windows[key]; {
		case emitted:
		case key.start < newest[windowKey{stream: key.stream, task: key.task}]:
			found.Add(Lost, "window %v was passed over", key)
		case key.start+WindowMillis <= end.least:
			found.Add(Behind, "window %v is due", key)
		}
	}
}

func (c *Checker) checkJoined(end horizon, found *Anomalies) {
	newest := map[uint8]uint32{} // by task
	for id := range c.joined {
		task := c.tasks[id.key()]
		newest[task] = max(newest[task], id.Seq)
		if !c.traces[id.Series][id.Seq].seen[Input] {
			found.Add(AbortedRead, "join handled record %s, which input never committed", id)
		}
	}
	c.eachInput(func(id ID) {
		switch {
		case !id.isJoined() || c.joined[id]:
		case id.Seq < newest[c.tasks[id.key()]]:
			found.Add(Lost, "join passed over record %s", id)
		case id.Millis() < end.least:
			found.Add(Behind, "record %s is due to be joined", id)
		}
	})
}
