package install

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"ockit/lib/archive"
	"ockit/lib/cli"
	"ockit/lib/proc"
)

// gitTimeout bounds one git command.
const gitTimeout = 10 * time.Minute

// gitOrigin records a clone.
type gitOrigin struct {
	URL        string `json:"url"`
	Ref        string `json:"ref,omitzero"`
	Commit     string `json:"commit,omitzero"`
	ResolvedAt string `json:"resolvedAt"`
}

// remote matches the start of a URL, or of git's short form for ssh, up to its path.
const remote = `^([a-z][a-z0-9+]*://[^/]*|[^@/\s]+@[^:/\s]+:)`

func isGit(source string) bool { return regexp.MustCompile(`(?i)^git:|` + remote).MatchString(source) }

// parseGit reads [git:]REPOSITORY[@REF or #REF]. After "git:", OWNER/NAME is a repository on GitHub.
func parseGit(source string) (repo, ref string, err error) {
	repo = source
	if strings.EqualFold(repo[:min(4, len(repo))], "git:") && !strings.HasPrefix(repo[4:], "//") {
		repo = strings.TrimSpace(repo[4:])
	}
	host := regexp.MustCompile(remote).FindString(repo)
	if i := strings.LastIndexByte(repo, '#'); i >= len(host) {
		repo, ref = repo[:i], repo[i+1:]
	} else if at := regexp.MustCompile(`[^/]@`).FindStringIndex(repo[len(host):]); at != nil {
		repo, ref = repo[:len(host)+at[0]+1], repo[len(host)+at[1]:]
	}
	onGitHub := regexp.MustCompile(`^(?i:github\.com/)?([\w-]+/[\w.-]+?)(\.git)?$`).FindStringSubmatch(repo)
	switch {
	case strings.HasPrefix(ref, "-") || strings.HasPrefix(repo, "-"):
	case host != "" && archive.Named(repo):
		return "", "", errors.New("an archive must be a local file: download it first")
	case host != "":
		return repo, ref, nil
	case onGitHub != nil:
		return "https://github.com/" + onGitHub[1] + ".git", ref, nil
	case regexp.MustCompile(`^(\.\.?|~)?/|^\.\.?$`).MatchString(repo):
		return localPath(repo), ref, nil
	}
	return "", "", fmt.Errorf("%q is not a git repository: expected a URL, git:OWNER/NAME or git:./PATH", source)
}

// withoutSecrets returns repo as it may be shown and recorded.
func withoutSecrets(repo string) string {
	u, err := url.Parse(repo)
	if err != nil || u.Host == "" {
		return repo
	}
	if u.RawQuery = ""; u.User != nil && strings.Contains(u.Scheme, "ssh") {
		u.User = url.User(u.User.Username())
	} else {
		u.User = nil // over HTTP the name is often the token
	}
	return u.String()
}

func (a attempt) openGit(src *source) error {
	repo, ref, err := parseGit(a.Source)
	if err != nil {
		return err
	}
	git := &src.origin.Git
	git.URL, git.Ref = withoutSecrets(repo), ref
	src.origin.Source, src.origin.Spec = "git", strings.TrimSuffix("git:"+git.URL+"@"+ref, "@")
	src.name = strings.TrimSuffix(path.Base(strings.ReplaceAll(git.URL, ":", "/")), ".git")
	src.fill = func(ctx context.Context, s *stage) (err error) {
		if git.Commit, err = clone(ctx, repo, ref, s.newDir()); err != nil {
			return fmt.Errorf("%s: %s", src.origin.Spec, strings.ReplaceAll(err.Error(), repo, git.URL))
		}
		git.ResolvedAt = time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
		return removeAll(s.dir, newName+"/.git")
	}
	return nil
}

// clone checks out ref, or the default branch, in the new folder dir, and returns the commit.
func clone(ctx context.Context, repo, ref, dir string) (commit string, err error) {
	extent := "--no-checkout" // ref may be any commit, so the whole history is needed
	if ref == "" {
		extent = "--depth=1"
	}
	if _, err := git(ctx, "clone", "--quiet", extent, "--", repo, dir); err != nil {
		return "", err
	}
	if ref == "" {
		return git(ctx, "-C", dir, "rev-parse", "--verify", "HEAD")
	}
	for _, name := range []string{ref, "origin/" + ref} {
		if commit, err = git(ctx, "-C", dir, "rev-parse", "--verify", name+"^{commit}"); err == nil {
			_, err = git(ctx, "-C", dir, "checkout", "--quiet", "--detach", commit)
			return commit, err
		}
	}
	return "", fmt.Errorf("no branch, tag or commit %q", ref)
}

func git(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	// In a git hook these would turn the commands on the caller's own repository.
	local := regexp.MustCompile(`^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|NAMESPACE)=`)
	env := append(slices.DeleteFunc(os.Environ(), local.MatchString), "GIT_TERMINAL_PROMPT=0")
	var out strings.Builder
	result, err := proc.Run(ctx, proc.Command{Argv: append([]string{"git"}, args...), Env: env, Keeper: true}, &out)
	if err == nil && !result.Exit.Success() {
		err = fmt.Errorf("git failed (exit %v): %s", result.Exit, cli.Printable(strings.Join(strings.Fields(result.StderrTail), " ")))
	}
	return strings.TrimSpace(out.String()), err
}
