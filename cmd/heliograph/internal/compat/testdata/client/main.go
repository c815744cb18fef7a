// Client is a program written against release 1's Go client. The tests compile it
// against each release. It must never use anything that release 1 lacks.
//
//	client exercise ENDPOINTS WEST WEST_PEER  uses all of the API, and checks each answer
//	client hold ENDPOINTS                     prints a lock's version, and holds it until its input ends
//	client try ENDPOINTS VERSION              says whether it could take the lock after that holder
//	client backup ENDPOINTS                   writes a backup to standard output
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func main() {
	log.SetFlags(log.Lshortfile)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client := dial(ctx, os.Args[2])
	defer client.Close()

	switch os.Args[1] {
	case "exercise":
		plainValues(ctx, client)
		batchesAndScans(ctx, client)
		otherModes(ctx, client)
		watches(ctx, client)
		links(ctx, client, dial(ctx, os.Args[3]), os.Args[4])
		members(ctx, client)
	case "hold":
		lock := must(client.Tree("locks").Lock(ctx, "lock", time.Minute))
		must(client.Tree("locks").Put(ctx, "guarded", nil, lock.Condition()))
		fmt.Println(lock.Version())
		must(io.ReadAll(os.Stdin))
		wantError(lock.Unlock(ctx), nil)
	case "try":
		lock, err := client.Tree("locks").TryLock(ctx, "lock", time.Minute)
		if errors.Is(err, kv.ErrLocked) {
			fmt.Println("locked")
			return
		}
		wantError(err, nil)
		want(lock.Version().Compare(must(kv.ParseVersion(os.Args[3]))), +1)
		fmt.Println("taken")
	case "backup":
		wantError(client.Backup(ctx, os.Stdout), nil)
	default:
		log.Fatal("no such task: ", os.Args[1])
	}
}

func dial(ctx context.Context, endpoints string) *kv.Client {
	return must(kv.Dial(ctx, kv.ClientConfig{Endpoints: strings.Split(endpoints, ",")}))
}

// fail ends the program, and names the line that called its caller.
func fail(format string, args ...any) {
	_ = log.Output(3, fmt.Sprintf(format, args...))
	os.Exit(1)
}

func must[T any](result T, err error) T {
	if err != nil {
		fail("%v", err)
	}
	return result
}

func want[T any](got, wanted T) {
	if !reflect.DeepEqual(got, wanted) {
		fail("got %+v, want %+v", got, wanted)
	}
}

func wantError(got, wanted error) {
	if !errors.Is(got, wanted) {
		fail("got the error %v, want %v", got, wanted)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func collect[T any](scan iter.Seq2[T, error]) (all []T, err error) {
	for item, err := range scan {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}
