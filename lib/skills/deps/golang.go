package deps

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	goSite     = "https://go.dev/doc/install"
	aptUpdate  = "apt-get update -qq"
	aptInstall = "apt-get install -y golang-go"
	// minGoMinor names the first Go 1 that fetches whatever newer toolchain a module asks for.
	minGoMinor = 21
	// queryTimeout is for commands that only answer a question.
	queryTimeout = 30 * time.Second
)

// goInstall runs "go install", first installing Go if need be.
func (j job) goInstall(argv []string) Result {
	bin := filepath.Join(home(), ".local/bin")
	if !OnPath("go") {
		if result := j.installGo(); !result.OK {
			return result
		}
		if brew := j.brew(); brew != "" {
			if prefix := j.query(brew, "--prefix"); prefix.OK && prefix.Stdout != "" {
				bin = filepath.Join(prefix.Stdout, "bin")
			}
		}
	}
	path := filepath.SplitList(os.Getenv("PATH"))
	if !slices.Contains(path, bin) {
		path = append(path, bin)
	}
	result := j.run(argv, "GOBIN="+bin, "PATH="+strings.Join(path, ":"))
	tooOld := regexp.MustCompile(`(?i)requires go >= \S+ \(running go [^)]+\)|invalid GOTOOLCHAIN|cannot find "go[^"]+" in PATH`)
	if !result.OK && tooOld.MatchString(result.Stdout+"\n"+result.Stderr) {
		result.SkipReason = "go"
	}
	return result
}

func (j job) installGo() Result {
	if j.brew() != "" || !OnPath("apt-get") {
		return j.viaBrew("go", goSite)
	}
	result := j.goFromApt()
	if !result.OK {
		result.Message = "go is not installed, and apt could not add it: " + result.Message + "; see " + goSite
	}
	return result
}

func (j job) goFromApt() Result {
	update, install := strings.Fields(aptUpdate), strings.Fields(aptInstall)
	if os.Getuid() != 0 {
		for _, argv := range []*[]string{&update, &install} {
			if result := j.sudoAllows(*argv); !result.OK {
				return result
			}
			*argv = append([]string{"sudo", "-n"}, *argv...)
		}
	}
	updated := j.run(update) // the lists may be good enough even if one source fails
	policy := j.query("apt-cache", "policy", "golang-go")
	candidate := regexp.MustCompile(`Candidate:\s*(?:\d+:)?(\d+)\.(\d+)`).FindStringSubmatch(policy.Stdout)
	switch {
	case !policy.OK:
		return policy
	case candidate == nil && !updated.OK:
		return updated
	case candidate == nil || !recentGo(candidate[1], candidate[2]):
		return Result{Message: "it offers no Go 1." + strconv.Itoa(minGoMinor) + " or later", SkipReason: "go"}
	}
	return j.run(install)
}

func recentGo(majorText, minorText string) bool {
	major, _ := strconv.Atoi(majorText)
	minor, _ := strconv.Atoi(minorText)
	return major > 1 || major == 1 && minor >= minGoMinor
}

// sudoAllows succeeds if a rule lets sudo run argv without a password. A cached password does not count.
func (j job) sudoAllows(argv []string) Result {
	if !OnPath("sudo") {
		return failure("sudo is not installed")
	}
	result := j.query(append([]string{"sudo", "-k", "-n", "-ll"}, argv...)...)
	if result.OK && !regexp.MustCompile(`(?m)^\s*Options:(.*,)?\s*!authenticate\s*(,|$)`).MatchString(result.Stdout) {
		result.OK, result.Code, result.Message = false, new(1), "sudo asks for a password"
	}
	return result
}
