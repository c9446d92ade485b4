package guest

import (
	_ "embed"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/quickjs"
)

var (
	//go:embed js/web.js
	webJS string
	//go:embed js/language.js
	languageJS string
)

// addBuiltins defines what OpenClaw's engine has and this one lacks.
func (c *child) addBuiltins() error {
	script, err := c.vm.Compile(languageJS+"();"+webJS, controllerFile)
	if err != nil {
		return err
	}
	install, err := c.vm.Run(script)
	if err != nil {
		return err
	}
	var natives []quickjs.Value
	for _, fn := range []quickjs.Func{c.encodeUTF8, c.decodeUTF8, c.sinceStart} {
		native, err := c.vm.Function(1, fn)
		if err != nil {
			return err
		}
		natives = append(natives, native)
	}
	_, err = c.vm.Call(install, natives...)
	return err
}

func (c *child) encodeUTF8(args []quickjs.Value) (quickjs.Value, error) {
	text, err := c.vm.Text(args[0])
	if err != nil {
		return quickjs.Undefined, err
	}
	return c.vm.ArrayBuffer(text)
}

func (c *child) decodeUTF8(args []quickjs.Value) (quickjs.Value, error) {
	data, err := c.vm.Bytes(args[0])
	if err != nil {
		return quickjs.Undefined, err
	}
	return c.vm.String(jscompat.Decode(data))
}

func (c *child) sinceStart([]quickjs.Value) (quickjs.Value, error) {
	return quickjs.Number(float64(time.Since(c.cell.started).Microseconds()) / 1000), nil
}
