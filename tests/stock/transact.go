package stock

import _ "embed"

// Transact is the source of transact.py.
//
//go:embed transact.py
var Transact string
