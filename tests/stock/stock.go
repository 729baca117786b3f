// Package stock holds the programs that are built on other people's clients.
package stock

import _ "embed"

// Produce is the source of produce.py, for callers in any directory.
//
//go:embed produce.py
var Produce string
