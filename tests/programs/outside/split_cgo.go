package main

/*
static __attribute__((noinline)) void spin_in_c(void)
{
	for (unsigned long value = 1, steps = 200000; steps; steps--) {
		value *= value + 3;
		__asm__ volatile("" : "+r"(value));
	}
}

void work_in_c(void)
{
	spin_in_c();
	__asm__ volatile("");
}
*/
import "C"

//go:noinline
func callC() { C.work_in_c() }

func init() {
	modes["cgo"] = func() {
		repeat(callC)
		work()
	}
}
