package clustertest_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// loginStore maps tokens to users. The site removes each login when its time is up.
type loginStore struct{ tree *kv.Tree }

func (s loginStore) logIn(ctx context.Context, user string, lifetime time.Duration) (token string, err error) {
	token = rand.Text()
	_, err = s.tree.Put(ctx, token, []byte(user), kv.TTL(lifetime))
	return token, err
}

// user returns kv.ErrNotFound once the login is over.
func (s loginStore) user(ctx context.Context, token string) (string, error) {
	entry, err := s.tree.Get(ctx, token)
	return string(entry.Value), err
}

func (s loginStore) logOut(ctx context.Context, token string) error {
	_, err := s.tree.Delete(ctx, token)
	return err
}

// A store of logins that expire, and that outlive the primary.
func Example_loginStore() {
	ctx := context.Background()
	err := clustertest.Run(func(t clustertest.TB) {
		site := clustertest.NewSite(t)
		logins := loginStore{site.Client().Tree("logins")}
		token, err := logins.logIn(ctx, "ada", time.Hour)
		if err != nil {
			t.Fatalf("log in: %v", err)
		}

		site.Primary().Kill()
		fmt.Println(logins.user(ctx, token))
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: ada <nil>
}
