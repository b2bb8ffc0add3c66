// Spins, recovers from a fault of its own, and is then killed by SIGTERM.
package main

import (
	"os"
	"syscall"
	"time"
)

func main() {
	for start := time.Now(); time.Since(start) < 60*time.Millisecond; {
	}
	defer func() { recover(); syscall.Kill(os.Getpid(), syscall.SIGTERM); time.Sleep(time.Minute) }()
	var nowhere *int
	*nowhere = 1
}
