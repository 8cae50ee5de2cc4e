// Package capture keeps the start of a process's output.
package capture

import (
	"strings"

	"github.com/workhold-go/workhold/internal/quote"
)

// Buffer is an io.Writer that keeps the first Limit bytes and drops the rest.
type Buffer struct {
	Limit int
	// Truncated is set once a byte has been dropped.
	Truncated bool
	kept      strings.Builder
}

// Write never fails, so the writing process is never cut off.
func (b *Buffer) Write(p []byte) (int, error) {
	room := b.Limit - b.kept.Len()
	b.Truncated = b.Truncated || len(p) > room
	b.kept.Write(p[:min(len(p), room)])
	return len(p), nil
}

// String returns what was kept.
func (b *Buffer) String() string { return b.kept.String() }

// Message returns an excerpt that is fit for an error and for a terminal.
func (b *Buffer) Message() string {
	const limit = 1000
	text := strings.TrimSpace(b.String())
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return quote.Lines(text)
}
