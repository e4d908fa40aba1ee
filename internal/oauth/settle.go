package oauth

import (
	"sync"
	"time"
)

// settleTimeout bounds how long a token endpoint that hangs can delay an exit.
const settleTimeout = 10 * time.Second

// spending is held for reading from the moment a refresh token is sent until its successor is saved.
var spending sync.RWMutex

// Settle is for a process that is about to exit. It waits for the refreshes in
// flight, and lets no other begin: where refresh tokens rotate, one that is
// spent without its successor being saved is the end of the login.
func Settle() {
	if spending.TryLock() {
		return
	}
	settled := make(chan struct{})
	go func() {
		spending.Lock()
		close(settled)
	}()
	select {
	case <-settled:
	case <-time.After(settleTimeout):
	}
}
