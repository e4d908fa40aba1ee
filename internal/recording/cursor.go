package recording

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"mcpx/internal/api"
	"mcpx/internal/paths"
	"mcpx/internal/prune"
)

type mode string

const (
	recordMode mode = "record"
	replayMode mode = "replay"
)

// cursors hold the number of the answer that a run last recorded, or replayed,
// for each request. They are files, because a run is many processes, and they
// are in mcpx's cache, because a recording may be read-only or shared by several runs.
type cursors struct {
	// begin forgets the run's cursors of the other mode: a replay starts at the
	// first answer of what was just recorded, and recording after it starts afresh.
	begin func() string
}

func newCursors(recording string, m mode) cursors {
	return cursors{sync.OnceValue(func() string {
		if absolute, err := filepath.Abs(recording); err == nil {
			recording = absolute
		}
		runs := filepath.Join(paths.CacheDir(), "runs", "v1")
		prune.Dir(runs, 7*24*time.Hour, 16<<20)
		run := filepath.Join(runs, paths.FileName("run", recording, runID()))
		other := recordMode
		if m == recordMode {
			other = replayMode
		}
		_ = os.RemoveAll(filepath.Join(run, string(other)))
		return filepath.Join(run, string(m))
	})}
}

// dir makes the directory of the cursors.
func (c cursors) dir() (string, error) {
	dir := c.begin()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", cannotKeepPlace(err)
	}
	return dir, nil
}

// advance moves a request's cursor to the number that step returns, unless step
// fails. Other processes of the run wait their turn.
func (c cursors) advance(stem string, step func(last int) (int, error)) error {
	dir, err := c.dir()
	if err != nil {
		return err
	}
	f, err := os.OpenFile(filepath.Join(dir, paths.FileName(filepath.Base(stem), stem)), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return cannotKeepPlace(err)
	}
	defer f.Close()
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX); err != nil {
		return cannotKeepPlace(err)
	}
	text, _ := io.ReadAll(f)
	last, _ := strconv.Atoi(string(text))
	next, err := step(last)
	if err != nil {
		return err
	}
	if _, err := f.WriteAt(fmt.Appendf(nil, "%012d", next), 0); err != nil {
		return cannotKeepPlace(err)
	}
	return nil
}

func cannotKeepPlace(cause error) error {
	return api.Errorf(api.Config, "cannot keep this run's place in the recording: %v", cause).
		WithHint("point XDG_CACHE_HOME at a directory that you can write to")
}
