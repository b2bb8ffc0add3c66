// A service under the Pyroscope SDK, with one function for each kind of profile to find.
//
// Usage: service URL. It runs until its standard input closes, then prints its CPU and elapsed time, in ns.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/grafana/pyroscope-go"
)

const (
	keptBlocks    = 32
	parkedWorkers = 25
)

var (
	kept [][]byte
	sink uint64
)

//go:noinline
func spin() {
	x := uint64(1)
	for range 20_000_000 {
		x = x*6364136223846793005 + 1
	}
	sink = x
}

//go:noinline
func keep() {
	for range keptBlocks {
		kept = append(kept, make([]byte, 1<<20))
	}
}

//go:noinline
func park() { select {} }

//go:noinline
func holdLock(lock *sync.Mutex) {
	lock.Lock()
	defer lock.Unlock()
	time.Sleep(10 * time.Millisecond)
}

//go:noinline
func awaitTimer() { <-time.After(20 * time.Millisecond) }

func forever(step func()) {
	for {
		step()
	}
}

func cpuTime() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// errorLogger puts the SDK's errors, such as a refused upload, on standard error.
type errorLogger struct{}

func (errorLogger) Infof(string, ...any)              {}
func (errorLogger) Debugf(string, ...any)             {}
func (errorLogger) Errorf(format string, args ...any) { log.Printf(format, args...) }

func main() {
	runtime.MemProfileRate = 4096
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	keep()
	for range parkedWorkers {
		go park()
	}
	runtime.GC()

	profiler, err := pyroscope.Start(pyroscope.Config{
		ApplicationName: "go.shop",
		ServerAddress:   os.Args[1],
		Tags:            map[string]string{"env": "test"},
		UploadRate:      time.Second,
		Logger:          errorLogger{},
		ProfileTypes: []pyroscope.ProfileType{
			pyroscope.ProfileCPU, pyroscope.ProfileAllocSpace, pyroscope.ProfileInuseSpace,
			pyroscope.ProfileGoroutines, pyroscope.ProfileMutexDuration, pyroscope.ProfileBlockDuration,
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	started, startedCPU := time.Now(), cpuTime()

	var lock sync.Mutex
	go forever(func() { holdLock(&lock) })
	go forever(func() { holdLock(&lock) })
	go forever(awaitTimer)
	go pyroscope.TagWrapper(context.Background(), pyroscope.Labels("endpoint", "/cart"), func(context.Context) {
		forever(spin)
	})

	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		log.Fatal(err)
	}
	fmt.Println(cpuTime()-startedCPU, time.Since(started).Nanoseconds())
	if err := profiler.Stop(); err != nil {
		log.Fatal(err)
	}
}
