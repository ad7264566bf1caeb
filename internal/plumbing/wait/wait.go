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
