version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        api:
          files: ["**/internal/api/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        backend:
          files: ["**/session/*.go", "**/daemon/*.go"]
          deny:
            - {pkg: mcpx/internal/config, desc: the client resolves and the daemon obeys}
            - {pkg: mcpx/format, desc: results travel as raw bytes}
            - {pkg: mcpx/commands, desc: commands depend on the backend and not the reverse}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [mcpx]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
