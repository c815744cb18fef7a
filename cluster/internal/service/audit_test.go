package service

import (
	"fmt"
	"testing"
	"time"
)

func TestRefusalsAreLoggedAtALimitedRateForEachName(t *testing.T) {
	a, now, logged := newAudit(nil, nil), time.Now(), 0
	for range 100 {
		if _, allowed := a.allow("stranger", now); allowed {
			logged++
		}
	}
	_, othersAllowed := a.allow("billing", now)
	if unlogged, _ := a.allow("stranger", now.Add(refusalWindow)); logged != refusalsPerWindow || unlogged != 100-logged || !othersAllowed {
		t.Errorf("%d were logged, and %d counted; another name's was logged: %v", logged, unlogged, othersAllowed)
	}
}

func TestTheAuditRemembersOnlySoMuch(t *testing.T) {
	c := Caller{service: &Service{audit: newAudit(nil, nil)}, grant: nobody}
	for i := range 3 * max(maxRefusedNames, maxSweeps) {
		c.service.audit.allow(fmt.Sprint(i), time.Now())
		c.continues(fmt.Sprint(i), void.Ops[0], []byte("next"))
	}
	if a := c.service.audit; len(a.refused) > maxRefusedNames || len(a.sweeps) > maxSweeps {
		t.Errorf("it has %d names and %d sweeps", len(a.refused), len(a.sweeps))
	}
}
