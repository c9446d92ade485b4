# Copy this to .github/workflows. It checks the repository's plugin and skills, and shows each finding in
# the pull request. Set the repository variable OCKIT_GIT to the URL of your copy of ockit.
name: OpenClaw checks
on: [push, pull_request]

permissions:
  contents: read
  security-events: write

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: { go-version: "1.26", cache: false }
      - name: Install ockit
        env:
          OCKIT_GIT: ${{ vars.OCKIT_GIT }}
        run: |
          git clone --depth 1 -- "$OCKIT_GIT" "$RUNNER_TEMP/ockit"
          "$RUNNER_TEMP/ockit/install.sh" --prefix "$RUNNER_TEMP"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
          mkdir "$RUNNER_TEMP/sarif"
      - name: Inspect the plugin
        run: oc-inspect . --strict --format sarif --output "$RUNNER_TEMP/sarif/plugin.sarif"
      - name: Check the skills
        if: ${{ !cancelled() }}
        run: |
          oc-skills-worker check . --format sarif >"$RUNNER_TEMP/sarif/skills.sarif" || true
          oc-skills-worker check .
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() }}
        with:
          sarif_file: ${{ runner.temp }}/sarif
