package wire

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"ockit/lib/clitest"
)

// FuzzDuplexStream gives an Assembler some sound fragments, and then a frame of any kind. It must take just
// those frames that mean what the sender's own would, and a refusal must leave it as it was.
func FuzzDuplexStream(f *testing.F) {
	for _, frame := range []string{
		ReadyFrame,
		`{"v":1,"kind":"data","message":0,"index":0,"last":true,"data":"c3RhcnQ="}`,
		`{"v":1,"kind":"data","message":0,"index":1,"last":true,"data":"AA=="}`,
		`{"v":1,"kind":"data","message":0,"index":2,"last":true,"data":"AAAAAAAAAAAAAAAA"}`,
		`{"v":1,"kind":"data","message":1,"index":-1,"last":false,"data":null}`,
	} {
		for before := range uint8(3) {
			f.Add(before, frame)
		}
	}
	sound := bytes.Repeat([]byte("01234567"), (2*fragmentSize+8)/8)
	frames := slices.Collect(Fragments(0, sound))
	f.Fuzz(func(t *testing.T, before uint8, frame string) {
		a, index := Assembler{Limit: len(sound)}, int(before)%len(frames)
		finish := func(frames []string) (message []byte) {
			for _, frame := range frames {
				var err error
				message, _, err = a.Add(frame)
				clitest.Must(t, err)
			}
			return message
		}
		finish(frames[:index])
		message, complete, err := a.Add(frame)
		if err != nil && !bytes.Equal(finish(frames[index:]), sound) {
			t.Fatalf("refusing %q has spoilt the message", frame)
		}
		if !complete {
			return
		}
		var data []byte
		if text := members(t, frame)["data"]; text != nil {
			clitest.Must(t, json.Unmarshal(text, &data))
		}
		again := slices.Collect(Fragments(0, message))
		if len(message) > a.Limit || len(again) != index+1 || !bytes.Equal(message, slices.Concat(sound[:index*fragmentSize], data)) {
			t.Fatalf("%q as fragment %d completes a message of %d bytes", frame, index, len(message))
		}
	})
}

// FuzzFrames sends any text over a socket. A gateway either refuses it, or reads the request that encoding/json
// does and answers with a frame in which a client finds the same id and params.
func FuzzFrames(f *testing.F) {
	for _, frame := range []string{
		`{"type":"req","id":"1","method":"health"}`,
		`{"type":"req","id":"\u00e9\ud800","method":"m","params":{"n":9007199254740993,"s":"<\n"},"id":"2"}`,
		` {"params":[1e400, null],"method":"m","id":"3","type":"req","other":{}} `,
		`{"type":"res","id":"1","ok":false,"error":{"code":"X"}}`,
		`{"type":"req","id":1,"method":"m"}`,
		`{"type":"req"`,
	} {
		f.Add(frame)
	}
	client, gateway := connected(f)
	f.Fuzz(func(t *testing.T, frame string) {
		if len(frame) > pieceSize { // with nobody reading yet, it must fit in the socket
			t.Skip()
		}
		clitest.Must(t, client.send([]byte(frame), func() {}))
		r, err := gateway.Read()
		if err != nil {
			clitest.Must(t, gateway.Context().Err())
			return
		}
		sent := members(t, frame)
		var id, method string
		clitest.Must(t, json.Unmarshal(sent["id"], &id))
		clitest.Must(t, json.Unmarshal(sent["method"], &method))
		if !sameText(r.ID, id) || !sameText(r.Method, method) || !bytes.Equal(r.Params, sent["params"]) {
			t.Fatalf("%q was read as %q", frame, r)
		}
		gateway.Respond(r.ID, r.Params, nil)
		answer, err := client.read()
		clitest.Must(t, err)
		if answer.err() != nil || answer.ID != r.ID || r.Params != nil && answer.Payload.Kind() != r.Params.Kind() {
			t.Fatalf("%q was answered with %+v", frame, answer)
		}
	})
}

// members reads an object that we have accepted.
func members(t *testing.T, frame string) (fields map[string]json.RawMessage) {
	t.Helper()
	if err := json.Unmarshal([]byte(frame), &fields); err != nil {
		t.Fatalf("%q was accepted, but: %v", frame, err)
	}
	return fields
}

// sameText leaves aside how many replacement characters stand for a broken one.
func sameText(a, b string) bool {
	return strings.ReplaceAll(a, "\ufffd", "") == strings.ReplaceAll(b, "\ufffd", "")
}

// connected returns the two ends of a connection, past its handshake.
func connected(f *testing.F) (*Conn, *Peer) {
	accepted := make(chan *Peer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p, err := Accept(w, r); err == nil {
			accepted <- p
		}
	}))
	f.Cleanup(server.Close)
	ws, _, err := websocket.Dial(f.Context(), server.URL, nil) //nolint:bodyclose // the library owns the body
	clitest.Must(f, err)
	ws.SetReadLimit(MaxPayload)
	client, gateway := &Conn{socket: newSocket(ws, "the Gateway")}, <-accepted
	gateway.Admit()
	f.Cleanup(func() {
		gateway.end(nil)
		gateway.Wait()
		client.Close()
	})
	return client, gateway
}
