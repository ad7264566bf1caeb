package influx

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
)

const (
	// batchBytes is about 5,000 points, the batch that InfluxDB advises.
	batchBytes = 512 << 10
	// retryPause is the least time before a request is made again.
	retryPause = time.Second
	// maxPause bounds the pauses that a server may ask of one request. InfluxDB
	// Cloud counts its quota over five minutes.
	maxPause = 10 * time.Minute
)

// sender stores batches of points, and keeps count of those that the server rejects.
type sender struct {
	*Client
	warn   func(string)
	paused bool
	// rejected counts points by measurement, and causes has the first reply for each remedy.
	rejected map[string]int
	causes   []*reply
}

func (c *Client) sender(warn func(string)) *sender {
	return &sender{Client: c, warn: warn, rejected: map[string]int{}}
}

// write makes a request, and again after each pause that the server asks for.
func (s *sender) write(ctx context.Context, lines []byte) error {
	for total := time.Duration(0); ; {
		err := s.post(ctx, lines)
		answer, ok := errors.AsType[*reply](err)
		if !ok || answer.retryAfter == 0 {
			return err
		}
		if total += answer.retryAfter; total > maxPause {
			return fmt.Errorf("%w (it asks for a pause of %v)", err, answer.retryAfter.Round(time.Second))
		}
		if !s.paused {
			s.paused = true
			s.warn(fmt.Sprintf("InfluxDB is busy, and asks for a pause of %v; points are sent at its pace", answer.retryAfter.Round(time.Second)))
		}
		if !wait.For(ctx, answer.retryAfter) {
			return err
		}
	}
}

// ping writes no point, since only a write is checked against the token and the bucket.
func (s *sender) ping(ctx context.Context) error {
	err := s.write(ctx, []byte("# ping\n"))
	// InfluxDB 3 and 2.0 object to that, once all else is in order.
	if answer, ok := errors.AsType[*reply](err); ok && answer.invalid() && answer.says("write was empty", "writing requires points") {
		return nil
	}
	return err
}

// store sends a batch of whole lines. After nil, each point is either stored or
// counted as rejected. After an error, the batch is to be sent again.
func (s *sender) store(ctx context.Context, batch []byte) error {
	err := s.write(ctx, batch)
	answer := aboutPoints(err)
	if answer == nil {
		return err
	}
	// A wrong setting gets the same status as a wrong point, but gets it with no points too.
	if err := s.ping(ctx); err != nil {
		return err
	}
	// The points of a measurement tend to fail alike, so together they take fewer requests to find.
	lines := slices.Collect(bytes.Lines(batch))
	slices.SortStableFunc(lines, func(a, b []byte) int { return bytes.Compare(measurementOf(a), measurementOf(b)) })
	rejected := map[string]int{}
	if err := s.bisect(ctx, lines, answer, rejected); err != nil {
		return err
	}
	for measurement, count := range rejected {
		s.rejected[measurement] += count
	}
	return nil
}

// bisect stores what it can of lines that got a reply. Servers differ in
// whether they keep the rest of a batch with a bad point, and in what they tell
// of it; but a point that is sent twice is stored once by all.
func (s *sender) bisect(ctx context.Context, lines [][]byte, answer *reply, rejected map[string]int) error {
	if len(lines) == 1 || answer.droppedAll(len(lines)) {
		for _, line := range lines {
			rejected[string(measurementOf(line))]++
		}
		if !slices.ContainsFunc(s.causes, func(known *reply) bool { return known.remedy() == answer.remedy() }) {
			s.causes = append(s.causes, answer)
		}
		return nil
	}
	for half := range slices.Chunk(lines, (len(lines)+1)/2) {
		err := s.write(ctx, bytes.Join(half, nil))
		if answer := aboutPoints(err); answer != nil {
			err = s.bisect(ctx, half, answer, rejected)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// aboutPoints returns the reply in an error, if other points or fewer might not get it.
func aboutPoints(err error) *reply {
	if answer, ok := errors.AsType[*reply](err); ok && (answer.invalid() || answer.status == http.StatusRequestEntityTooLarge) {
		return answer
	}
	return nil
}

func measurementOf(line []byte) []byte { return line[:bytes.IndexAny(line, ", ")] }

func (s *sender) rejectedCount() (points int) {
	for _, count := range s.rejected {
		points += count
	}
	return points
}

// rejection counts and names the rejected points. It is nil if there are none.
func (s *sender) rejection() error {
	if len(s.rejected) == 0 {
		return nil
	}
	var counts []string
	for _, measurement := range slices.Sorted(maps.Keys(s.rejected)) {
		counts = append(counts, fmt.Sprintf("%d of %s", s.rejected[measurement], measurement))
	}
	var causes []error
	for _, cause := range s.causes {
		causes = append(causes, cause)
	}
	return fmt.Errorf("%d points were rejected (%s): %w", s.rejectedCount(), strings.Join(counts, ", "), errors.Join(causes...))
}
