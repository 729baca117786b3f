package wire

// Status is how the host answered.
type Status byte

const (
	Yes Status = iota
	Late
	Refused
	No
)

// Item is one result in a reply. What its fields mean depends on the request.
type Item struct {
	Start, End, Timestamp int64
	Key, First, Second    []byte
}

// Reply is the host's answer to a helper, or to a test host.
type Reply struct {
	Status Status
	Items  []Item
}

// ReadReply decodes a reply. Its items point into buffer.
func ReadReply(buffer []byte) Reply {
	reply := Reply{Status: Status(buffer[0])}
	for in := (Reader{Buffer: buffer[1:]}); in.HasMore(); {
		reply.Items = append(reply.Items, Item{in.Int64(), in.Int64(), in.Int64(), in.Bytes(), in.Bytes(), in.Bytes()})
	}
	return reply
}

// Message gives the cause of a refusal.
func (r Reply) Message() string { return string(r.Items[0].First) }
