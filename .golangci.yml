# Run with: go tool -modfile=tools/go.mod golangci-lint run
version: "2"

run:
  build-tags: [interop]
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign

  settings:
    errcheck:
      # Printing a message has nowhere left to report its own failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]

    nolintlint:
      require-explanation: true
      require-specific: true

    # Imports point down the layers of docs/architecture.md. Tests may reach up to assemble a broker.
    depguard:
      rules:
        ground:
          list-mode: lax
          files:
            - "**/internal/message/**"
            - "!$test"
          deny:
            - {pkg: github.com/weirmq/weir/internal/body, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/codec, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/sqlengine, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/delivery, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/contract, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/transform, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/rule, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/access, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/store, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/broker, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/query, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/relay, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/directory, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/cluster, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/pack, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/door, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/console, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/server, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/cli, desc: it is in a higher layer}
        formats:
          list-mode: lax
          files:
            - "**/internal/body/**"
            - "**/internal/codec/**"
            - "**/internal/sqlengine/**"
            - "!$test"
          deny:
            - {pkg: github.com/weirmq/weir/internal/delivery, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/contract, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/transform, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/rule, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/access, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/store, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/broker, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/query, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/relay, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/directory, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/cluster, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/pack, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/door, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/console, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/server, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/cli, desc: it is in a higher layer}
        parts:
          list-mode: lax
          files:
            - "**/internal/delivery/**"
            - "**/internal/contract/**"
            - "**/internal/transform/**"
            - "**/internal/rule/**"
            - "**/internal/access/**"
            - "**/internal/store/**"
            - "!$test"
          deny:
            - {pkg: github.com/weirmq/weir/internal/broker, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/query, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/relay, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/directory, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/cluster, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/pack, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/door, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/console, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/server, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/cli, desc: it is in a higher layer}
        core:
          list-mode: lax
          files:
            - "**/internal/broker/**"
            - "!$test"
          deny:
            - {pkg: github.com/weirmq/weir/internal/query, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/relay, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/directory, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/cluster, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/pack, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/door, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/console, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/server, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/cli, desc: it is in a higher layer}
        services:
          list-mode: lax
          files:
            - "**/internal/query/**"
            - "**/internal/relay/**"
            - "**/internal/directory/**"
            - "**/internal/cluster/**"
            - "**/internal/pack/**"
            - "!$test"
          deny:
            - {pkg: github.com/weirmq/weir/internal/door, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/console, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/server, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/cli, desc: it is in a higher layer}
        doors:
          list-mode: lax
          files:
            - "**/internal/door/**"
            - "**/internal/console/**"
            - "!$test"
          deny:
            - {pkg: github.com/weirmq/weir/internal/server, desc: it is in a higher layer}
            - {pkg: github.com/weirmq/weir/internal/cli, desc: it is in a higher layer}
        server:
          list-mode: lax
          files:
            - "**/internal/server/**"
            - "!$test"
          deny:
            - {pkg: github.com/weirmq/weir/internal/cli, desc: it is in a higher layer}
        client:
          list-mode: lax
          files:
            - "${base-path}/client/**"
            - "!$test"
          deny:
            - {pkg: github.com/weirmq/weir/internal, desc: the public client imports nothing internal}
