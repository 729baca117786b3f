package join

import (
	"ichido"
	"ichido/internal/helper"
)

// InnerTables joins two tables, each of which holds the latest record of every key. When a row of
// either changes, each left row that it affects is combined again.
//
// When a result is gone, because one of its rows was deleted, the join itself gives a tombstone with
// the left row's key, for the first output. So give your own outputs that key too.
func InnerTables(name string, combine Combine) Join {
	return Join{shape: helper.NewShape(helper.InnerTables, name), combine: combine.withLeft}
}

// LeftTables is like [InnerTables], but a left row that has no partner is combined with nil.
func LeftTables(name string, combine Combine) Join {
	return Join{shape: helper.NewShape(helper.LeftTables, name), combine: combine.withLeft}
}

// ForeignKey gives the key of the right row to which a left record refers, or nil if there is none.
// It is never given a tombstone.
type ForeignKey func(left ichido.Record) ([]byte, error)

// ByForeignKey pairs each left row with the right row to which it refers, in place of the one with
// its own key. The deployment needs tasks = 1. It panics unless the join is of tables.
func (j Join) ByForeignKey(foreignKey ForeignKey) Join {
	if !j.isOfTables() {
		panic("only a join of tables has a foreign key")
	}
	j.shape.Flags |= helper.ForeignKey
	j.foreignKey = foreignKey
	return j
}

func (j Join) isOfTables() bool {
	return j.shape.Kind == helper.InnerTables || j.shape.Kind == helper.LeftTables
}
