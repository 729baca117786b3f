// Package dedup drops the duplicates that a source wrote, remembering each id for a while.
//
// Ids are remembered by partition, so duplicates must share one, as records with one key do. The
// first copy to arrive passes at once. If copies differ, or an id is used again after it may have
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

// New remembers ids for at least keep of event time, under the state and timer keys name/ID.
func New(name string, keep time.Duration) Dedup {
	return Dedup{helper.NewKeys(name), helper.Duration("keep", keep, 0)}
}

// Insert remembers id, and says whether it is new. A duplicate does not put the expiry off.
func (d Dedup) Insert(id []byte, timestamp time.Time) (isNew bool, err error) {
	key := d.keys.Of(id)
	millis, err := helper.Millis(timestamp)
	if err != nil || ichido.State.Get(key) != nil {
		return false, err
	}
	ichido.State.Put(key, nil)
	// Counted from its own timestamp, a late record's id could expire at once.
	helper.WakeAt(key, max(helper.Now(), millis)+d.keep)
	return true, nil
}

// Expire is to be called for every timer. For one of this set's, it forgets the id and returns true.
func (d Dedup) Expire(timer ichido.Timer) bool { return d.keys.Expire(timer) }
