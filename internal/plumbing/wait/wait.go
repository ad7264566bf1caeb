// Package wait is sleep that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For returns after d, and reports false if ctx ended first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Backoff returns the pause before another try at what has failed since some time. It
// grows from a second to a minute, so that a brief failure is soon over.
func Backoff(since time.Time) time.Duration {
	return min(max(time.Since(since)/4, time.Second), time.Minute)
}
