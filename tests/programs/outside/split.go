// The same as split.c, in Go: split MODE MILLISECONDS. With cgo, split_cgo.go adds a mode.
package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

var (
	duration time.Duration
	sink     uint64
	garbage  []*[64]byte
	modes    = map[string]func(){"work": work, "deep": func() { descend(100) }, "busy": busy}
)

func cpuTime() (all, system time.Duration) {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	system = time.Duration(usage.Stime.Nano())
	return time.Duration(usage.Utime.Nano()) + system, system
}

func repeat(step func()) {
	start, _ := cpuTime()
	for now := start; now < start+duration; now, _ = cpuTime() {
		step()
	}
}

//go:noinline
func spin(steps int) uint64 {
	value := uint64(1)
	for ; steps > 0; steps-- {
		value *= value + 3
	}
	return value
}

//go:noinline
func heavy() { sink += spin(3 * 47000) }

//go:noinline
func light() { sink += spin(47000) }

//go:noinline
func work() {
	repeat(func() {
		heavy()
		light()
	})
}

//go:noinline
func descend(depth int) byte {
	var room [1000]byte
	room[depth] = 1
	if depth == 0 {
		work()
		return 0
	}
	return descend(depth-1) + room[sink%1000]
}

// Keeps the scheduler, the allocator and the garbage collector at work.
func busy() {
	repeat(func() {
		var group sync.WaitGroup
		results := make(chan *[64]byte)
		for range 100 {
			group.Add(1)
			go func() {
				defer group.Done()
				results <- &[64]byte{byte(len(fmt.Sprint(time.Now(), make([]int, 10))))}
			}()
		}
		for range 100 {
			garbage = append(garbage[:len(garbage)%100000], <-results)
		}
		group.Wait()
	})
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[2])
	duration = time.Duration(milliseconds) * time.Millisecond
	modes[os.Args[1]]()
	all, system := cpuTime()
	fmt.Println(all.Seconds(), system.Seconds())
}
