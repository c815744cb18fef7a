// Shop is the small service of the manual's first page. It sells items, and never more than it has.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "where to take orders")
	flag.Parse()
	client, err := kv.Dial(context.Background(), kv.ClientConfig{
		Endpoints: strings.Split(os.Getenv("HELIOGRAPH_ENDPOINTS"), ","),
		Token:     os.Getenv("HELIOGRAPH_TOKEN"),
	})
	if err != nil {
		log.Fatal(err)
	}
	log.Println("the shop is open on", *listen)
	server := &http.Server{Addr: *listen, Handler: shop(client), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func shop(client *kv.Client) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /buy/{item}", func(w http.ResponseWriter, r *http.Request) {
		item, order := r.PathValue("item"), rand.Text()

		// Both changes are made, or neither.
		var txn kv.Txn
		txn.Counters("stock").Add(item, -1, kv.AtLeast(0))
		txn.Tree("orders").Put(order, []byte(item))
		_, err := client.Commit(r.Context(), &txn)

		switch {
		case errors.Is(err, kv.ErrConditionFailed):
			http.Error(w, "sold out", http.StatusConflict)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "order", order)
		}
	})
	return mux
}
