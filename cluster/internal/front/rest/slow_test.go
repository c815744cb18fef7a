package rest_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// swelling is a value whose JSON is longer than a node holds of a page, so it is encoded again
// even for a reader that keeps up.
func swelling(i int) string { return fmt.Sprint(i, strings.Repeat("\x01é", kv.MaxValueBytes/3-1)) }

func TestAListingThatIsEncodedInPartsIsWhole(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	for i := range 6 {
		a.Do(fmt.Sprint("PUT ", keys, "/k", i), swelling(i)).OK()
	}
	var page struct {
		Entries []struct{ Key, Value string }
		Next    string
	}
	if a.Do("GET "+keys, "").OK().Decode(&page); len(page.Entries) != 5 || page.Next != "k4" {
		t.Fatalf("%d entries, and then %q", len(page.Entries), page.Next)
	}
	for i, entry := range page.Entries {
		if entry.Key != fmt.Sprint("k", i) || entry.Value != swelling(i) {
			t.Errorf("entry %d is wrong", i)
		}
	}
}

func TestAWatchThatIsEncodedInPartsIsWhole(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	a.Do("PUT "+keys+"/k", swelling(0)).OK()
	response, err := http.Get(a.Base + "/v1/trees/t/watch?initial=true")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got := response.Header.Get("X-Accel-Buffering"); got != "no" {
		t.Errorf("nginx would hold the events back, since X-Accel-Buffering is %q", got)
	}
	const puts = 4
	for i := 1; i < puts; i++ {
		a.Do("PUT "+keys+"/k", swelling(i)).OK()
	}
	for lines, i := bufio.NewReader(response.Body), 0; i < puts; {
		line, err := lines.ReadString('\n')
		if err != nil {
			t.Fatal(err)
		}
		if data, ok := strings.CutPrefix(line, `data: {"key"`); ok {
			var change struct{ Value string }
			if err := json.Unmarshal([]byte(`{"key"`+data), &change); err != nil || change.Value != swelling(i) {
				t.Fatalf("put %d is wrong: %v", i, err)
			}
			i++
		}
	}
}

func TestABackupThatIsEncodedInPartsIsWhole(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	client, err := kv.Dial(t.Context(), kv.ClientConfig{Endpoints: []string{strings.TrimPrefix(a.Base, "http://")}})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	// The batch is one row of the feed, and so one page of a backup.
	var batch kv.Batch
	for i := range 3 {
		batch.Put(fmt.Sprint(i), []byte(swelling(i)))
	}
	var dialled strings.Builder
	_, err = client.Tree("t").Apply(t.Context(), &batch)
	if err := errors.Join(err, client.Backup(t.Context(), &dialled)); err != nil {
		t.Fatal(err)
	}
	for _, backup := range []string{dialled.String(), a.Do("POST /v1/backup", "").OK().Body} {
		if info, err := cluster.VerifyBackup(strings.NewReader(backup)); err != nil || info.Keys != 3 {
			t.Errorf("the backup has %+v: %v", info, err)
		}
	}
}
