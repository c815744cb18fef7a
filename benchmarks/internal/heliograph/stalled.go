package heliograph

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
)

// Stalled is a request whose reply waits to be read.
type Stalled struct{ net.Conn }

// Stall sends a GET to the node, and reads nothing.
func (n *Node) Stall(path string) (Stalled, error) {
	conn, err := net.Dial("tcp", n.API)
	if err != nil {
		return Stalled{}, err
	}
	// Or the kernel would take megabytes of each reply off the node's hands.
	if err = conn.(*net.TCPConn).SetReadBuffer(64 << 10); err == nil {
		_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", path, n.API)
	}
	return Stalled{conn}, err
}

// Resume returns the body, which ends with the connection.
func (s Stalled) Resume() (io.Reader, error) {
	response, err := http.ReadResponse(bufio.NewReader(s), nil) //nolint:bodyclose // Closing it would read a watch for ever.
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the reply is %s", response.Status)
	}
	return response.Body, nil
}
