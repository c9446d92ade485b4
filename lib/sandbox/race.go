//go:build linux && race

package sandbox

// memoryCapped is false under the race detector, whose shadow memory would count against the cap.
const memoryCapped = false
