package input

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestThePlaceComesFirstWhateverOrderItIsLearnedIn(t *testing.T) {
	cause := errors.New("bad")
	err := In("w.json", At(1, About("task 2", About("cpu", At(7, cause)))))
	if want := "w.json:7: task 2: cpu: bad"; err.Error() != want || !errors.Is(err, cause) {
		t.Errorf("got %q; want %q, wrapping the cause", err, want)
	}
	err = In("run.yaml", At(3, About("workload", err)))
	if want := "run.yaml:3: workload: w.json:7: task 2: cpu: bad"; err.Error() != want {
		t.Errorf("got %q; want %q", err, want)
	}
}

func TestSizeLimitsHoldBeforeAndAfterUnpacking(t *testing.T) {
	const limit = 1 << 20
	large := make([]byte, limit+1)
	path := filepath.Join(t.TempDir(), "large")
	if err := os.WriteFile(path, large, 0o600); err != nil {
		t.Fatal(err)
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write(large); err != nil || packer.Close() != nil {
		t.Fatal("cannot pack")
	}
	_, readErr := ReadFile(path, limit)
	_, unpackErr := Gunzip(packed.Bytes(), limit)
	for _, err := range []error{readErr, unpackErr} {
		if err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
			t.Errorf("got %v; want the limit", err)
		}
	}
}

func TestParseDate(t *testing.T) {
	zone := time.FixedZone("", 3600)
	want := time.Date(2026, 3, 1, 22, 0, 0, 0, zone)
	for _, text := range []string{
		"2026-03-01T22:00:00", "2026-03-01 22:00", "2026-03-01T21:00:00Z", "2026-03-01 21:00:00 UTC",
		"2026-03-01T23:00:00.000+02:00", "2026/3/1 10:00 PM", "01.03.2026 22:00", "1 Mar 2026 22:00:00", "01-MAR-2026 22:00", "March 1, 2026 10:00 PM",
	} {
		if got, err := ParseDate(text, zone); !LooksLikeDate(text) || !got.Equal(want) {
			t.Errorf("%q = %v, %v; want %v", text, got, err, want)
		}
	}
	if got, err := ParseDate("01/03/2026 22:00", zone); err == nil {
		t.Errorf("a date with two readings gave %v", got)
	}
}
