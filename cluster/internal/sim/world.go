package sim

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/heliograph-kv/heliograph/codec"
)

const (
	ms = time.Millisecond
	// maxEvents is far above what a run needs. Only a storm of messages reaches it.
	maxEvents = 3_000_000
)

// world is one run.
type world struct {
	random *rand.Rand
	now    time.Duration
	queue  agenda
	// serial numbers events, calls and values.
	serial uint64
	events int

	plan
	sites     []*site
	addresses map[string]*node
	cuts      map[route]bool
	delays    map[route]time.Duration
	pipes     []*pipe
	codec     *codec.Codec
	// latestClock is the furthest ahead that any node's clock has been.
	latestClock time.Duration
	// calm is set once the faults have ended, and quiet once the clients have.
	calm, quiet bool

	truth truth
	*Outcome
	detail Detail
}

type event struct {
	at     time.Duration
	serial uint64
	run    func()
}

// agenda is a heap of events.
type agenda []*event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(*event)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || (a[i].at == a[j].at && a[i].serial < a[j].serial)
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (w *world) next() uint64 {
	w.serial++
	return w.serial
}

func (w *world) after(delay time.Duration, run func()) {
	heap.Push(&w.queue, &event{w.now + delay, w.next(), run})
}

func (w *world) runFor(d time.Duration) {
	end := w.now + d
	for len(w.queue) > 0 && w.queue[0].at <= end {
		e := heap.Pop(&w.queue).(*event)
		w.now = e.at
		e.run()
		if w.events++; w.events > maxEvents {
			w.fail("the run has taken %d events, and shows no sign of ending", maxEvents)
		}
	}
	w.now = end
}

// violation is the panic that ends a run.
type violation string

func (w *world) fail(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

// must is for calls that nothing in a simulation gives cause to fail.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (w *world) chance(percent int) bool { return percent > 0 && w.random.IntN(100) < percent }

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.random.Int64N(int64(most-least)+1))
}

func pick[T any](w *world, among ...T) T { return among[w.random.IntN(len(among))] }
