//go:build linux || darwin

package torture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Both sites add to both counters.
const retriedByClient, retriedWithKey = 0, 1

var counterKeys = [...]string{retriedByClient: "retried-by-the-client", retriedWithKey: "retried-with-a-key"}

// counter is what the clients know to have added, and what they may have.
type counter struct{ certain, doubtful atomic.Int64 }

func (c *counter) record(amount int64, err error) {
	if err == nil {
		c.certain.Add(amount)
	} else if errors.Is(err, kv.ErrUnknownOutcome) {
		c.doubtful.Add(amount)
	}
}

func (c *counter) verify(got int64) error {
	if certain, doubtful := c.certain.Load(), c.doubtful.Load(); got < certain || got > certain+doubtful {
		return fmt.Errorf("it is %d, but the acknowledged adds make %d, and those in doubt %d", got, certain, doubtful)
	}
	return nil
}

func (r *run) recordAdd(counter int, amount int64, err error) {
	r.counters[counter].record(amount, err)
	if err == nil {
		r.tally.add(checks, countedAdds, 1)
	} else if errors.Is(err, kv.ErrUnknownOutcome) {
		r.tally.add(effects, "adds that left a counter known only within bounds", 1)
	}
}

// addOnce leaves the retries to the Go client, and gives it the time to find out how each add ended.
func (s *site) addOnce(random *rand.Rand) error {
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	amount := 1 + random.Int64N(1000)
	_, err := s.client.Counters(counterTree).Add(ctx, counterKeys[retriedByClient], amount)
	s.recordAdd(retriedByClient, amount, err)
	return err
}

// addOverHTTP repeats an add under one idempotency key, on either data node, until it is answered.
func (s *site) addOverHTTP(random *rand.Rand) error {
	amount, key := 1+random.Int64N(1000), fmt.Sprint(random.Uint64())
	err := s.insist("an add by HTTP", random, func(ctx context.Context) error {
		_, err := pick(random, s.dataNodes()...).call(ctx, http.MethodPost, counterTree+"/counters/"+counterKeys[retriedWithKey],
			http.Header{"Idempotency-Key": {key}}, fmt.Sprintf(`{"add":%d}`, amount))
		return err
	})
	s.recordAdd(retriedWithKey, amount, err)
	return err
}

// checkCounters requires each data node to give the exact sums, once each site has the other's writes.
func (r *run) checkCounters() {
	for _, n := range r.allDataNodes() {
		for i, key := range counterKeys {
			var got int64
			if !r.await(n.name+" reads a counter", func(ctx context.Context) (err error) {
				got, err = n.client.Counters(counterTree).Get(ctx, key)
				return err
			}) {
				return
			}
			if err := r.counters[i].verify(got); err != nil {
				r.failf("the counter %s on %s: %v", key, n.name, err)
			}
		}
	}
}

func TestCounterMustBeExact(t *testing.T) {
	var c counter
	expect := func(readings map[int64]bool) {
		t.Helper()
		for got, good := range readings {
			if err := c.verify(got); (err == nil) != good {
				t.Errorf("a reading of %d: %v", got, err)
			}
		}
	}
	c.record(10, nil)
	c.record(1, nil)
	c.record(100, kv.ErrUnavailable)
	expect(map[int64]bool{11: true, 10: false, 12: false, 111: false})
	c.record(5, kv.ErrUnknownOutcome)
	expect(map[int64]bool{11: true, 16: true, 10: false, 21: false})
}
