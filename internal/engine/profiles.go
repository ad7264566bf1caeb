package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
)

const (
	// profilesFile is where a real run keeps what it has learned, in its directory.
	profilesFile     = "profiles.json"
	profilesFormat   = 1
	profilesEvery    = time.Minute
	maxProfilesBytes = 256 << 20
	// maxProfileEntries bounds the memory, which a file of empty entries would exhaust.
	maxProfileEntries = 3_000_000
)

type storedProfiles struct {
	Format   int                 `json:"format"`
	Profiles []scheduler.Profile `json:"profiles"`
}

// ReadProfiles returns nil for a file that is not named, is empty or does not exist yet.
func ReadProfiles(path, remedy string) ([]scheduler.Profile, error) {
	if _, err := os.Stat(path); path == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	data, err := input.ReadFile(path, maxProfilesBytes)
	if err != nil {
		return nil, input.In(path, err)
	}
	if bytes.Count(data, []byte("{")) > maxProfileEntries {
		return nil, fmt.Errorf("%s is past the limit of %d entries; %s", path, maxProfileEntries, remedy)
	}
	var stored storedProfiles
	switch err := json.NewDecoder(input.Text(bytes.NewReader(data))).Decode(&stored); {
	case errors.Is(err, io.EOF):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("%s is not a profiles file (%w); %s", path, err, remedy)
	case stored.Format > profilesFormat:
		return nil, fmt.Errorf("%s has format %d, from a newer Rheostat; upgrade to read it", path, stored.Format)
	case stored.Format < 1:
		return nil, fmt.Errorf("%s is not a profiles file: it has no format; %s", path, remedy)
	}
	for _, p := range stored.Profiles {
		if !p.Valid() {
			return nil, fmt.Errorf("%s: the profile of %s has a negative figure, caps out of order, or no speed or observed_s; mend or remove it", path, p.Name)
		}
	}
	return stored.Profiles, nil
}

// keepProfiles saves what has been learned now and then, for a resume.
func (s *session) keepProfiles() {
	if !s.kind.Simulated && time.Since(s.profilesAt) > profilesEvery {
		s.profilesAt = time.Now()
		_ = writeProfiles(filepath.Join(s.dir, profilesFile), s.core.Profiles()) // finish tries again, and reports
	}
}

func writeProfiles(path string, profiles []scheduler.Profile) error {
	data, err := json.MarshalIndent(storedProfiles{profilesFormat, profiles}, "", " ")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	if err == nil {
		err = durable.WriteFile(path, append(data, '\n'), 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the learned profiles: %w", err)
	}
	return nil
}
