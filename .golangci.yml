version: "2"
run:
  build-tags: [models]
  allow-parallel-runners: true
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable: [copyloopvar, errorlint, misspell, nolintlint, unconvert]
  settings:
    errorlint:
      errorf: false # errors are wrapped with github.com/pkg/errors
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
