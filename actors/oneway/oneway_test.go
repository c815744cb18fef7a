package oneway

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/messages"
)

// joined returns every way to put up to count parts together.
func joined(parts []string, count int) (all []string) {
	for last := []string{""}; count > 0; count-- {
		var next []string
		for _, start := range last {
			for _, part := range parts {
				next = append(next, start+part)
			}
		}
		all, last = append(all, next...), next
	}
	return all
}

func TestGlobsAreComparedAsTheirNamesWouldBe(t *testing.T) {
	globs, names := joined([]string{"a", "b", "*", "?", "[^a]"}, 3), joined([]string{"a", "b", "c"}, 5)
	fitting := map[string][]bool{}
	for _, glob := range globs {
		for _, name := range names {
			fitting[glob] = append(fitting[glob], matches(glob, name))
		}
	}
	for _, a := range globs {
		for _, b := range globs {
			both, onlyB := false, false
			for i, inA := range fitting[a] {
				both, onlyB = both || (inA && fitting[b][i]), onlyB || (!inA && fitting[b][i])
			}
			if overlap(a, b) != both || (includes(a, b) && onlyB) {
				t.Errorf("%s and %s: overlap is %v, and includes is %v", a, b, overlap(a, b), includes(a, b))
			}
		}
	}
}

func link(site, trees, send, receive string) *messages.LinkSettings {
	return &messages.LinkSettings{Site: site, Trees: strings.Fields(trees), Send: strings.Fields(send), Receive: strings.Fields(receive)}
}

func reversed(t *testing.T, l *messages.LinkSettings, force bool, globs ...string) *messages.LinkSettings {
	t.Helper()
	l, err := Reverse(l, &messages.Reversal{Trees: globs, Force: force}, "east", 1)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestNoTreeGetsTwoWriters(t *testing.T) {
	west := reversed(t, link("west", "users", "out-* gone", "in-*"), false, "gone")
	for north, want := range map[*messages.LinkSettings]string{
		link("north", "users", "in-* out-* gone", "other"):        "",
		link("north", "", "a*", "*b"):                             "both sent and received",
		link("north", "a?", "*b", ""):                             "either one-way or two-way",
		link("north", "*", "", ""):                                "either one-way or two-way",
		link("north", "", "users", ""):                            "either one-way or two-way",
		link("north", "", "", "*-x"):                              "one site alone",
		link("north", "", "", "gone"):                             "one site alone",
		reversed(t, link("north", "", "in-*", ""), false, "in-1"): "one site alone",
	} {
		if err := Check(north, []*messages.LinkSettings{west}); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: got %v, want %q", north, err, want)
		}
	}
}

func TestAReversalTurnsOnlyWhatItCanAndOnce(t *testing.T) {
	l := reversed(t, link("west", "", "a-*", "b-*"), false, "*")
	l = reversed(t, reversed(t, l, false, "*"), true, "a-2")
	l.Send = append(l.Send, "later")
	got := slices.DeleteFunc([]string{"a-1", "a-2", "b-1", "later"}, func(tree string) bool { return Receives(l, tree) })
	if !slices.Equal(got, []string{"a-2", "later"}) || len(l.Turns) != 2 {
		t.Errorf("east writes %v, by %v", got, l.Turns)
	}
	for glob, want := range map[string]string{"b-1": "reverse it at west", "*-1": "not one of the link's", "c": "not one of the link's"} {
		if _, err := Reverse(l, &messages.Reversal{Trees: []string{glob}}, "east", 1); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", glob, err, want)
		}
	}
}

func TestTurnsAreBoundedAndAWiderOneReplacesThem(t *testing.T) {
	var trees []string
	for i := range maxOwnTurns {
		trees = append(trees, fmt.Sprint("t", i))
	}
	l := reversed(t, link("west", "", "t*", ""), false, trees...)
	if _, err := Reverse(l, &messages.Reversal{Trees: []string{"t-more"}}, "east", 1); !strings.Contains(fmt.Sprint(err), "at most 512") {
		t.Errorf("got %v", err)
	}
	if l = reversed(t, l, false, "t*"); len(l.Turns) != 1 {
		t.Errorf("%d turns are left", len(l.Turns))
	}
}
