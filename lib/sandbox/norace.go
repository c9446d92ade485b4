//go:build linux && !race

package sandbox

const memoryCapped = true
