package codec_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

func Example() {
	c, err := codec.New(codec.Options{})
	if err != nil {
		log.Fatal(err)
	}

	// The sender encodes a write once, and frames the bytes.
	encoded, err := codec.AppendRecord(nil, &messages.Record{Key: []byte("ada"), Value: []byte("hello"), Time: 1})
	if err != nil {
		log.Fatal(err)
	}
	payload, err := c.AppendFrame(nil, &codec.Frame{
		Tree: "users", Origin: "east", Position: 42,
		Compression: codec.DefaultCompression, Records: [][]byte{encoded},
	})
	if err != nil {
		log.Fatal(err)
	}

	// The receiver takes a frame or an envelope.
	var frame codec.Frame
	if err := c.Decode(payload, nil, &frame); err != nil {
		log.Fatal(err)
	}
	var record messages.Record
	for i := range frame.Records {
		if err := frame.Record(i, &record); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s from %s: %v %s = %s\n", frame.Tree, frame.Origin, record.Kind, record.Key, record.Value)
	}
	// Output: users from east: PUT ada = hello
}

func ExampleJSON() {
	text, err := codec.JSON{}.Append(nil, &messages.Envelope{
		Tree: "users", Origin: "east",
		Records: []*messages.Record{{Key: []byte("ada"), Value: []byte("hi")}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(text))
	// Output: {"version":1,"minor_version":1,"tree":"users","origin":"east","records":[{"key":"YWRh","value":"aGk="}]}
}

func ExampleNegotiateVersion() {
	peer, err := codec.New(codec.Options{Versions: codec.VersionPolicy{Current: 4}})
	if err != nil {
		log.Fatal(err)
	}
	ack := peer.Acknowledge(nil, nil)

	for _, mode := range []messages.Mode{messages.Mode_MODE_LWW, messages.Mode_MODE_COUNTER} {
		d := codec.NegotiateVersion(codec.VersionPolicy{}, ack, mode, codec.DefaultCompression)
		fmt.Printf("%v: version %d, paused %t, %s\n", mode, d.Version, d.Paused, d.Reason)
	}
	// Output:
	// MODE_LWW: version 4, paused false, compression_dropped
	// MODE_COUNTER: version 4, paused true, blocked_crdt_mode
}

func ExampleCodec_Train() {
	sample := &codec.Frame{Tree: "orders", Origin: "east"}
	for i := range 200 {
		value := fmt.Appendf(nil, `{"order":%d,"status":"awaiting payment","currency":"EUR","warehouse":"Rotterdam"}`, i*37)
		encoded, err := codec.AppendRecord(nil, &messages.Record{Key: fmt.Append(nil, i), Value: value})
		if err != nil {
			log.Fatal(err)
		}
		sample.Records = append(sample.Records, encoded)
	}
	trainer, err := codec.New(codec.Options{})
	if err != nil {
		log.Fatal(err)
	}
	dictionary, ok := trainer.Train(sample)
	if !ok {
		log.Fatal("plain zstd does as well")
	}

	// The receiver accepts the offer, and its acknowledgements then advertise it.
	accepted, err := codec.AcceptOffer(dictionary.Offer())
	if err != nil {
		log.Fatal(err)
	}
	receiver, err := codec.New(codec.Options{Dictionaries: codec.Dictionaries{accepted}})
	if err != nil {
		log.Fatal(err)
	}
	outcome := codec.NegotiateDictionary(dictionary, receiver.Acknowledge(nil, nil))
	fmt.Printf("%s: %v\n", outcome, outcome.Compression())
	// Output: matched: zstd with a dictionary
}

func ExampleElide() {
	photo := bytes.Repeat([]byte("pixels"), 1000)
	encoded, err := codec.AppendRecord(nil, &messages.Record{Key: []byte("ada"), Value: photo})
	if err != nil {
		log.Fatal(err)
	}
	whole := &codec.Frame{Tree: "photos", Origin: "east", Records: [][]byte{encoded}}
	manifest, err := codec.NewManifest(whole, 4096)
	if err != nil {
		log.Fatal(err)
	}

	// The receiver already holds that value under that key.
	reply, err := codec.AnswerManifest(manifest, func(key []byte) ([]byte, bool, error) {
		return photo, string(key) == "ada", nil
	})
	if err != nil {
		log.Fatal(err)
	}

	elided, err := codec.Elide(whole, manifest, reply)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(whole.Records[0]), "bytes become", len(elided.Records[0]))
	// Output: 6008 bytes become 39
}
