package plugin

import (
	"strings"

	"golang.org/x/mod/semver"

	"ockit/lib/plugin/finding"
)

// checkHost applies the two ways in which a package names the releases that it works with.
func (p *Plugin) checkHost(version string) {
	pkg := &p.Package
	if want := text(object(pkg.openclaw(), "compat"), "pluginApi"); !satisfies(version, want) {
		p.Fail(finding.IncompatibleHost.At(pkg.Site("compat", "pluginApi"), "plugin requires plugin API %s, but this host is %s", want, version))
	}
	want := text(object(pkg.openclaw(), "install"), "minHostVersion")
	floor := strings.TrimPrefix(want, ">=")
	switch site := pkg.Site("install", "minHostVersion"); {
	case want == "":
	case !semver.IsValid("v" + floor):
		p.Fail(finding.BadPackage.At(site, `plugin manifest invalid | openclaw.install.minHostVersion must have the form ">=x.y.z"`))
	case !satisfies(version, ">="+floor):
		p.Fail(finding.IncompatibleHost.At(site, "plugin requires OpenClaw >=%s, but this host is %s", floor, version))
	}
}

// satisfies reports whether version meets every comparator of a range. OpenClaw has no "||".
func satisfies(version, constraint string) bool {
	for comparator := range strings.FieldsSeq(constraint) {
		target := strings.TrimLeft(comparator, "<>=^~")
		if !meets(version, strings.TrimSuffix(comparator, target), "v"+strings.TrimPrefix(target, "v")) {
			return false
		}
	}
	return true
}

func meets(version, operator, target string) bool {
	if semver.Prerelease(target) == "" { // a beta or a correction counts as its release
		version, _, _ = strings.Cut(version, "-")
	}
	version = "v" + version
	order := semver.Compare(version, target)
	switch {
	case !semver.IsValid(target):
		return target == "v*" && operator == ""
	case operator == "^":
		return order >= 0 && semver.Major(version) == semver.Major(target)
	case operator == "~":
		return order >= 0 && semver.MajorMinor(version) == semver.MajorMinor(target)
	case operator == "":
		return order == 0 || order > 0 && strings.Count(target, ".") == 1 // "2026.4" is a floor
	}
	return strings.Contains(operator, [...]string{"<", "=", ">"}[order+1])
}
