// Hub serves the skills in a folder as a ClawHub registry on loopback, and prints its URL. It ends with its stdin.
package main

import (
	"fmt"
	"io"
	"net/http/httptest"
	"os"

	"ockit/lib/clawhub/hubtest"
)

func main() {
	server := httptest.NewServer(hubtest.Handler(os.Args[1]))
	defer server.Close()
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}
