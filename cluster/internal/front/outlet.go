package front

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// farewellTimeout is how long the last write of a watch may take.
const farewellTimeout = time.Second

// Outlet is the reply to a watch. It lasts for as long as its reader keeps up,
// until its context ends; a write that is stuck then is cut off.
type Outlet struct {
	w          http.ResponseWriter
	controller *http.ResponseController

	// mu orders the deadlines that writes set with the last one.
	mu     sync.Mutex
	ending bool
	// unflushed belongs to the writer.
	unflushed bool
}

// Watching runs serve with an outlet, and a context that ends when the server begins
// to shut down.
func Watching(w http.ResponseWriter, r *Request, serve func(context.Context, *Outlet) error) error {
	ctx, cancel := UntilShutdown(r)
	defer cancel()
	w.Header().Set("X-Accel-Buffering", "no") // Or nginx would hold changes back.
	out := &Outlet{w: w, controller: http.NewResponseController(w)}
	context.AfterFunc(ctx, out.end)
	defer out.end()
	return serve(ctx, out)
}

// end sets the last deadline, once: w must not be used after its handler returns.
func (o *Outlet) end() { o.allow(farewellTimeout, true) }

func (o *Outlet) allow(timeout time.Duration, last bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.ending {
		o.ending = last
		_ = o.controller.SetWriteDeadline(time.Now().Add(timeout)) // As in ReadBody.
	}
}

func (o *Outlet) Write(data []byte) (int, error) {
	o.allow(writeTimeout, false)
	o.unflushed = true
	return o.w.Write(data)
}

// Flush sends what has been written. If that is nothing, the status is not sent either.
func (o *Outlet) Flush() error {
	if !o.unflushed {
		return nil
	}
	o.unflushed = false
	return o.controller.Flush()
}
