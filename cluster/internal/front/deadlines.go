package front

import (
	"io"
	"net/http"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/iofunc"
)

// Paced gives each write to w its own deadline, so that a stream may last for as
// long as its reader keeps up.
func Paced(w http.ResponseWriter) io.Writer {
	controller := http.NewResponseController(w)
	return iofunc.Writer(func(data []byte) (int, error) {
		_ = controller.SetWriteDeadline(time.Now().Add(writeTimeout)) // As in ReadBody.
		return w.Write(data)
	})
}

// Unhurried lifts the reply's deadline for work that may take long. The function
// that it returns sets one again.
func Unhurried(w http.ResponseWriter) (done func()) {
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Time{}) // As in ReadBody.
	return func() { _ = controller.SetWriteDeadline(time.Now().Add(writeTimeout)) }
}

// BreakOff shows the client that a reply which has begun is not whole: a deadline
// in the past keeps the server from ending the body properly.
func BreakOff(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Unix(1, 0)) // As in ReadBody.
}
