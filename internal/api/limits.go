package api

// Limits on what a server may send.
const (
	MaxMessageBytes = 256 << 20
	MaxListItems    = 100_000
)
