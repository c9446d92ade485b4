# Run by scripts/release, which first fills build/share and sets OCKIT_VERSION.
version: 2
project_name: ockit

release:
  disable: true

snapshot:
  version_template: "{{ .Env.OCKIT_VERSION }}"

builds:
  - &binary
    id: oc-gateway
    main: ./cmd/oc-gateway
    binary: bin/oc-gateway
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=false]
    ldflags: ["-s -w -X ockit/lib/cli.Version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, linux_arm_6, darwin_amd64, darwin_arm64]
  - { <<: *binary, id: oc-memory-worker, main: ./cmd/oc-memory-worker, binary: bin/oc-memory-worker }
  - { <<: *binary, id: oc-skills-worker, main: ./cmd/oc-skills-worker, binary: bin/oc-skills-worker }
  - { <<: *binary, id: oc-mcp-proxy, main: ./cmd/oc-mcp-proxy, binary: bin/oc-mcp-proxy }
  # The JavaScript engine has no 32-bit build.
  - &engine
    <<: *binary
    id: oc-codemode
    main: ./cmd/oc-codemode
    binary: bin/oc-codemode
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
  - { <<: *engine, id: oc-inspect, main: ./cmd/oc-inspect, binary: bin/oc-inspect }

archives:
  - name_template: "ockit_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    allow_different_binary_count: true
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - install.sh
      - docs
      - examples
      - { src: build/share, dst: share }

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    description: Small binaries for the host side of OpenClaw's plugin SDK
    maintainer: The ockit authors
    license: MIT
    section: utils
    bindir: /usr
    contents:
      - { src: build/share/man, dst: /usr/share/man, type: tree }
      - { src: build/share/bash-completion, dst: /usr/share/bash-completion, type: tree }
      - { src: build/share/fish, dst: /usr/share/fish, type: tree }
      - { src: build/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/ }
      - { src: docs, dst: /usr/share/doc/ockit/docs, type: tree }
      - { src: examples, dst: /usr/share/doc/ockit/examples, type: tree }
      - { src: README.md, dst: /usr/share/doc/ockit/README.md }
      - { src: CHANGELOG.md, dst: /usr/share/doc/ockit/CHANGELOG.md }
      - { src: LICENSE, dst: /usr/share/doc/ockit/copyright }

checksum:
  name_template: checksums.txt
