package plugin

import "testing"

func TestSatisfies(t *testing.T) {
	for constraint, want := range map[string]bool{
		"": true, "*": true, ">=2026.9.6": true, ">=2026.10.1": false, ">2026.9.6": false, "<=2026.9.6": true,
		">=2026.3.24-beta.2": true, ">=1.0.0 <2026.9.0": false, "^2026.1.0": true, "^1.0.0": false, "~2026.8.1": false,
		"2026.4": true, "2026.4.1": false, "2026.9.6": true, "=2026.9.6": true, ">=1.0.0 || >=2.0.0": false, "soon": false,
	} {
		for _, host := range []string{"2026.9.6", "2026.9.6-1"} {
			if got := satisfies(host, constraint); got != want {
				t.Errorf("satisfies(%q, %q) = %t", host, constraint, got)
			}
		}
	}
}
