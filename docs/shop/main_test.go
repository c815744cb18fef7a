package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/clustertest"
)

func TestTheLastAppleIsSoldOnceThroughAFailover(t *testing.T) {
	site := clustertest.NewSite(t, clustertest.WithWitness())
	client := site.Client()
	if _, err := client.Counters("stock").Add(t.Context(), "apples", 2); err != nil {
		t.Fatal(err)
	}
	buy := func(want int) {
		t.Helper()
		reply := httptest.NewRecorder()
		shop(client).ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/buy/apples", nil))
		if reply.Code != want {
			t.Fatalf("got %d %s, want %d", reply.Code, reply.Body, want)
		}
	}
	buy(http.StatusOK)
	site.Primary().Kill()
	buy(http.StatusOK)
	buy(http.StatusConflict)
}
