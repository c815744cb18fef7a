package transport

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	protocol = 1
	// magic ends a line, so that an HTTP server dialled by mistake answers at
	// once instead of waiting for more.
	magic = "HLGR\r\n"
	// tlsFirstByte begins every TLS handshake.
	tlsFirstByte = 0x16
)

// The ways in which a handshake shows that trying again will not help.
var (
	errForeign         = errors.New("the peer does not speak Heliograph's peer protocol: check the address, which must not be the API's")
	errOtherProtocol   = errors.New("the peer speaks another version of the peer protocol: run the same release on both")
	errPeerHasNoSecret = errors.New("the peer has no secret, and this node has one: give both the same secret file")
	errSecretNeeded    = errors.New("the peer requires a secret, and this node has none: give both the same secret file")
	errSecretRejected  = errors.New("the peer does not accept this node's first secret: add it to the peer's secret file")
)

func writeHello(w io.Writer, hello *messages.Hello) error {
	body, err := hello.MarshalVT()
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint16([]byte(magic), uint16(len(body))), body...))
	return err
}

func readHello(r io.Reader) (*messages.Hello, error) {
	var header [len(magic) + 2]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint16(header[len(magic):])
	if string(header[:len(magic)]) != magic || length > handshakeBytes/2 {
		return nil, errForeign
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, err
	}
	hello := &messages.Hello{}
	if hello.UnmarshalVT(body) != nil {
		return nil, errForeign
	}
	return hello, nil
}
