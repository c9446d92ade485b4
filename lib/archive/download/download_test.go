package download

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"ockit/lib/clitest"
	"ockit/lib/safefs"
)

func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 100.63.255.255 172.32.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101",
		false: `0.0.0.0 0.1.2.3 127.0.0.2 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 198.19.0.1 192.0.0.8
			224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:127.0.0.1 fe80::1%lo fd00::1 fec0::1 ff02::1
			64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if IsPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want %v", address, want)
			}
		}
	}
}

func TestPublicOnlyDoesNotReachLoopback(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was reached") }))
	defer server.Close()
	for _, url := range []string{server.URL, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)} {
		resp, err := PublicOnly().Get(url)
		if err == nil {
			resp.Body.Close()
		}
		if !errors.Is(err, ErrPrivate) {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestSave(t *testing.T) {
	const hex = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	for _, digest := range []string{"", hex, "sha256:" + strings.ToUpper(hex), "sha256-ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0="} {
		var calls []int64
		progress := func(done, total int64) { calls = append(calls, done, total) }
		file, err := Save(io.MultiReader(strings.NewReader("a"), strings.NewReader("bc")), 3, Options{digest, progress})
		clitest.Must(t, err)
		content, err := io.ReadAll(file.Content())
		if file.Close(); err != nil || string(content) != "abc" || file.Digest.String() != hex || !slices.Equal(calls, []int64{1, 3, 3, 3}) {
			t.Errorf("got %q, %v, digest %s, progress %v", content, err, file.Digest, calls)
		}
	}
	for _, digest := range []string{hex, "abc"} {
		if _, err := Save(strings.NewReader("abd"), -1, Options{SHA256: digest}); err == nil {
			t.Errorf("%s matched", digest)
		}
	}
	if _, err := Save(strings.NewReader(""), MaxBytes+1, Options{}); !errors.Is(err, safefs.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

// silentServer sends headers and then nothing.
type silentServer struct{}

func (silentServer) RoundTrip(req *http.Request) (*http.Response, error) {
	body, w := io.Pipe()
	context.AfterFunc(req.Context(), func() { w.CloseWithError(context.Cause(req.Context())) })
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestASilentServerIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		req, err := http.NewRequest(http.MethodGet, "http://mock.invalid", nil)
		clitest.Must(t, err)
		resp, err := Do(&http.Client{Transport: silentServer{}}, req)
		clitest.Must(t, err)
		defer resp.Body.Close()
		if _, err := io.ReadAll(resp.Body); err == nil || !strings.Contains(err.Error(), "silent") {
			t.Errorf("got %v", err)
		}
	})
}
