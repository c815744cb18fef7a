package clustertest

import (
	"fmt"
	"strings"
	"sync"
)

const tailLines = 50

// logTail keeps the end of a log whose every write is one line.
type logTail struct {
	mu    sync.Mutex
	lines []string
}

func (l *logTail) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines[max(0, len(l.lines)+1-tailLines):], string(line))
	return len(line), nil
}

func (l *logTail) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.lines, "")
}

// report describes the site to the reader of a test that failed.
func (s *Site) report() string {
	var b strings.Builder
	fmt.Fprintf(&b, "site %s:\n", s.name)
	for _, n := range s.nodes {
		if status, running := n.status(); running {
			fmt.Fprintf(&b, "%s: %s in term %d, %s", n.name, status.Role, status.Term, status.Health)
			if status.Reason != "" {
				fmt.Fprintf(&b, " (%s)", status.Reason)
			}
		} else {
			fmt.Fprintf(&b, "%s: down", n.name)
		}
		if n.host.IsCutOff() {
			b.WriteString(", cut off")
		}
		b.WriteByte('\n')
	}
	return b.String() + s.log.String()
}
