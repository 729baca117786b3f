// Package dedup drops the duplicates that a source wrote, remembering each id for a while.
//
// Duplicates must have equal keys; if the id is a field of the value, deploy with key_by on it. The
// first copy to arrive passes at once. If copies differ, or an id is used again after it has
// expired, put package order before it so that arrival plays no part.
package dedup

import (
	"time"

	"ichido"
	"ichido/internal/helper"
)

// Dedup is a set of ids in state.
type Dedup struct {
	keys helper.Keys
	keep int64
}

// New remembers ids for keep of event time, under the state and timer keys name/ID.
func New(name string, keep time.Duration) Dedup {
	return Dedup{helper.NewKeys(name), helper.Duration("keep", keep, 0)}
}

// Insert remembers id, and says whether it is new. A duplicate does not put the expiry off. An id is
// new again from the timestamp of its expiry.
func (d Dedup) Insert(id []byte, timestamp time.Time) (isNew bool, err error) {
	key := d.keys.Of(id)
	millis, err := helper.Millis(timestamp)
	if err != nil {
		return false, err
	}
	if stored := ichido.State.Get(key); stored != nil && !hasExpired(stored, millis) {
		return false, nil
	}
	// Counted from its own timestamp, a late record's id could expire at once.
	expiry := max(helper.Now(), millis) + d.keep
	ichido.State.Put(key, helper.Sortable(expiry))
	helper.WakeAt(key, expiry)
	return true, nil
}

// hasExpired goes by the record's timestamp, since event time can be far behind the records. An id
// that is stored without its expiry lasts until its timer fires.
func hasExpired(stored []byte, millis int64) bool {
	return len(stored) > 0 && millis >= helper.ReadSortable(stored)
}

// Expire is to be called for every timer. For one of this set's, it forgets the id and returns true.
func (d Dedup) Expire(timer ichido.Timer) bool { return d.keys.Expire(timer) }
