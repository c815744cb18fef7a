package store

import (
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/messages"
)

func TestAGlanceThatAWriteComesBetweenIsMadeAgainAtOneMoment(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(rows{"a": "1", "b": "1"})
	var seen []string
	glance := func(meanwhile ...rows) error {
		return s.Read(func(v View) error {
			return v.Glance(func(v View, _ *messages.StateMeta) error {
				var both []byte
				for _, key := range []string{"a", "b"} {
					_, err := v.Get(keyOf(key), func(row []byte) error { both = append(both, row...); return nil })
					if check(t, err); key == "a" && len(meanwhile) > 0 {
						s.write(meanwhile[0])
						meanwhile = meanwhile[1:]
					}
				}
				if seen = append(seen, string(both)); both[0] != both[1] {
					return errors.New("the rows are of two moments")
				}
				return nil
			})
		})
	}
	check(t, glance())
	check(t, glance(rows{"a": "2", "b": "2"}, rows{"a": "3", "b": "3"}))
	wantEqual(t, seen, []string{"11", "12", "22"})
}
