package auth

import (
	"errors"
	"testing"
	"time"

	"ockit/lib/clitest"
)

func TestHomeWaitsForALockThatIsAboutToGo(t *testing.T) {
	t.Parallel()
	state := State(t.TempDir())
	first, err := state.OpenHome()
	clitest.Must(t, err)
	if _, err := state.OpenHome(); !errors.Is(err, ErrServing) {
		t.Errorf("beside a running gateway: %v", err)
	}
	time.AfterFunc(20*time.Millisecond, func() { first.Close() })
	second, err := state.OpenHome()
	clitest.Must(t, err)
	second.Close()
}
