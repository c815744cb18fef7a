// Package plainhttp is the HTTP/1.1 client that every store is loaded with.
// The client shares its cores with the servers, so it does less than
// http.Client: one kept connection for each call in flight, and no goroutine.
package plainhttp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const timeout = 30 * time.Second

// Client calls one server.
type Client struct {
	Address string

	mu   sync.Mutex
	idle []*connection
}

type connection struct {
	net.Conn
	responses *bufio.Reader
	request   []byte
}

// Do sends a request and reads the response. Any status but 2xx is an error.
func (c *Client) Do(method, path string, body []byte) error {
	conn, err := c.take()
	if err != nil {
		return err
	}
	conn.request = fmt.Appendf(conn.request[:0], "%s %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", method, path, c.Address, len(body), body)
	if err := conn.exchange(); err != nil {
		conn.Close()
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, conn)
	return nil
}

func (c *connection) exchange() error {
	if err := c.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	if _, err := c.Write(c.request); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.responses, nil)
	if err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		problem, err := io.ReadAll(response.Body)
		return errors.Join(fmt.Errorf("%s: %s", response.Status, problem), err)
	}
	return response.Body.Close() // This reads the body to its end.
}

func (c *Client) take() (*connection, error) {
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		defer c.mu.Unlock()
		conn := c.idle[last]
		c.idle = c.idle[:last]
		return conn, nil
	}
	c.mu.Unlock()
	conn, err := net.DialTimeout("tcp", c.Address, timeout)
	if err != nil {
		return nil, err
	}
	return &connection{Conn: conn, responses: bufio.NewReader(conn)}, nil
}

// Close closes the connections. No call may be in flight.
func (c *Client) Close() {
	for _, conn := range c.idle {
		conn.Close()
	}
}
