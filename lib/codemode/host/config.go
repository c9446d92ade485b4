package host

import (
	"bytes"
	"fmt"
	"os"

	"ockit/lib/codemode"
	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

// LoadLimits returns the limits in tools.codeMode of a configuration that servers.Load has accepted.
// The files of other clients have none, and a pipe cannot be read again.
func LoadLimits(path string) (limits codemode.Limits, err error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > config.MaxFileBytes {
		return limits, err
	}
	data, err := os.ReadFile(path)
	if err != nil || !bytes.Contains(data, []byte("codeMode")) && !bytes.Contains(data, []byte("$include")) {
		return limits, err
	}
	c, err := config.Read(path)
	if err != nil {
		return limits, err
	}
	var settings struct {
		Tools struct {
			CodeMode jsonrpc.Raw `json:"codeMode"` // or true, false or "auto"
		} `json:"tools"`
	}
	if err := c.Decode(&settings); err != nil || settings.Tools.CodeMode.Kind() != '{' {
		return limits, err
	}
	if err := jscompat.Parse(settings.Tools.CodeMode, &limits); err != nil {
		return limits, fmt.Errorf("%s: tools.codeMode: a limit is not a whole number: %w", path, err)
	}
	return limits, nil
}
