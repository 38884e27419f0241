version: "2"
run:
  build-tags: [models, slim]
  allow-parallel-runners: true
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable: [copyloopvar, depguard, errorlint, misspell, nolintlint, unconvert]
  settings:
    depguard:
      # Imports run down. Each rule lists what some folders may import of this module; tests may import anything.
      rules:
        bottom:
          list-mode: lax
          files: ["${config-path}/internal/tensor/**", "${config-path}/internal/gate/**", "${config-path}/internal/decode/state/**", "${config-path}/internal/decode/chat/jinja/**", "${config-path}/threads/**", "!$test"]
          deny: &ours
            - {pkg: github.com/ndtorch/ndtorch/, desc: "imports run down; see docs/architecture.md"}
        file:
          list-mode: lax
          files: ["${config-path}/internal/file/**", "!${config-path}/internal/file/imagefile/**", "!${config-path}/internal/file/soundfile/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/tensor
            - github.com/ndtorch/ndtorch/internal/file
        decoders:
          list-mode: lax
          files: ["${config-path}/internal/file/imagefile/**", "${config-path}/internal/file/soundfile/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/native
            - github.com/ndtorch/ndtorch/internal/file$
            - github.com/ndtorch/ndtorch/internal/file/imagefile
        setup:
          list-mode: lax
          files: ["${config-path}/internal/setup/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/setup
        # These work without libtorch.
        checkpoint:
          list-mode: lax
          files: ["${config-path}/internal/checkpoint/**", "${config-path}/hub/**", "${config-path}/tokenizer/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/tensor
            - github.com/ndtorch/ndtorch/internal/file$
            - github.com/ndtorch/ndtorch/internal/file/arrayfile
            - github.com/ndtorch/ndtorch/internal/file/atomicfile
            - github.com/ndtorch/ndtorch/internal/checkpoint
        native:
          list-mode: lax
          files: ["${config-path}/internal/native/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/tensor
            - github.com/ndtorch/ndtorch/internal/setup/home
        core:
          list-mode: lax
          files: ["${config-path}/internal/core/**", "${config-path}/internal/ops/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/tensor
            - github.com/ndtorch/ndtorch/internal/gate
            - github.com/ndtorch/ndtorch/internal/native
            - github.com/ndtorch/ndtorch/internal/core
        rows:
          list-mode: lax
          files: ["${config-path}/internal/rows/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/tensor
            - github.com/ndtorch/ndtorch/internal/gate
            - github.com/ndtorch/ndtorch/internal/native
            - github.com/ndtorch/ndtorch/internal/core
            - github.com/ndtorch/ndtorch/internal/ops
        # It knows a network only as an interface.
        decode:
          list-mode: lax
          files: ["${config-path}/internal/decode/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/gate
            - github.com/ndtorch/ndtorch/internal/native
            - github.com/ndtorch/ndtorch/internal/checkpoint
            - github.com/ndtorch/ndtorch/internal/decode
        compile:
          list-mode: lax
          files: ["${config-path}/internal/compile/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/tensor
            - github.com/ndtorch/ndtorch/internal/gate
            - github.com/ndtorch/ndtorch/internal/native
            - github.com/ndtorch/ndtorch/internal/core
            - github.com/ndtorch/ndtorch/internal/ops
            - github.com/ndtorch/ndtorch/internal/compile
        family:
          list-mode: lax
          files: ["${config-path}/internal/family/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/tensor
            - github.com/ndtorch/ndtorch/internal/file/arrayfile
            - github.com/ndtorch/ndtorch/internal/checkpoint
            - github.com/ndtorch/ndtorch/internal/compile/build
            - github.com/ndtorch/ndtorch/internal/compile/graph
            - github.com/ndtorch/ndtorch/internal/compile/signature
            - github.com/ndtorch/ndtorch/internal/compile/sym
            - github.com/ndtorch/ndtorch/internal/family/layer
        # A format only reads, so only the loader may reach the compiler.
        format:
          list-mode: lax
          files: ["${config-path}/internal/format/**", "!${config-path}/internal/format/loader/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/tensor
            - github.com/ndtorch/ndtorch/internal/gate
            - github.com/ndtorch/ndtorch/internal/native
            - github.com/ndtorch/ndtorch/internal/core
            - github.com/ndtorch/ndtorch/internal/ops
            - github.com/ndtorch/ndtorch/internal/file
            - github.com/ndtorch/ndtorch/internal/format
            - github.com/ndtorch/ndtorch/internal/compile/build
            - github.com/ndtorch/ndtorch/internal/compile/graph
            - github.com/ndtorch/ndtorch/internal/compile/method
            - github.com/ndtorch/ndtorch/internal/compile/program
            - github.com/ndtorch/ndtorch/internal/compile/signature
            - github.com/ndtorch/ndtorch/internal/compile/sym
        # Only testing and tools sit above the public packages, as a user's program does.
        internal:
          list-mode: lax
          files: ["${config-path}/internal/**", "!${config-path}/internal/testing/**", "!${config-path}/internal/tools/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/
        engine:
          list-mode: lax
          files: ["${config-path}/engine/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/tensor
            - github.com/ndtorch/ndtorch/internal/gate
            - github.com/ndtorch/ndtorch/internal/native
            - github.com/ndtorch/ndtorch/internal/core
            - github.com/ndtorch/ndtorch/internal/setup/home
            - github.com/ndtorch/ndtorch/threads
        ndarray:
          list-mode: lax
          files: ["${config-path}/ndarray/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/tensor
            - github.com/ndtorch/ndtorch/internal/gate
            - github.com/ndtorch/ndtorch/internal/native
            - github.com/ndtorch/ndtorch/internal/core
            - github.com/ndtorch/ndtorch/internal/ops
            - github.com/ndtorch/ndtorch/engine
        public:
          list-mode: lax
          files: ["${config-path}/model/**", "${config-path}/arrayio/**", "${config-path}/vision/**", "${config-path}/audio/**", "${config-path}/ndtest/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/tensor
            - github.com/ndtorch/ndtorch/internal/gate
            - github.com/ndtorch/ndtorch/internal/native
            - github.com/ndtorch/ndtorch/internal/core
            - github.com/ndtorch/ndtorch/internal/ops
            - github.com/ndtorch/ndtorch/internal/rows
            - github.com/ndtorch/ndtorch/internal/file
            - github.com/ndtorch/ndtorch/internal/network
            - github.com/ndtorch/ndtorch/internal/compile/program
            - github.com/ndtorch/ndtorch/engine
            - github.com/ndtorch/ndtorch/ndarray
        # They load only through network.
        tasks:
          list-mode: lax
          files: ["${config-path}/pipeline/**", "${config-path}/generate/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/tensor
            - github.com/ndtorch/ndtorch/internal/gate
            - github.com/ndtorch/ndtorch/internal/native
            - github.com/ndtorch/ndtorch/internal/core
            - github.com/ndtorch/ndtorch/internal/rows
            - github.com/ndtorch/ndtorch/internal/checkpoint
            - github.com/ndtorch/ndtorch/internal/decode
            - github.com/ndtorch/ndtorch/internal/family$
            - github.com/ndtorch/ndtorch/internal/network
            - github.com/ndtorch/ndtorch/engine
            - github.com/ndtorch/ndtorch/ndarray
            - github.com/ndtorch/ndtorch/model
            - github.com/ndtorch/ndtorch/tokenizer
            - github.com/ndtorch/ndtorch/vision
            - github.com/ndtorch/ndtorch/audio
            - github.com/ndtorch/ndtorch/internal/file/soundfile
        serve:
          list-mode: lax
          files: ["${config-path}/serve/**", "!$test"]
          deny: *ours
          allow:
            - github.com/ndtorch/ndtorch/internal/network
            - github.com/ndtorch/ndtorch/internal/decode/chat$
            - github.com/ndtorch/ndtorch/internal/decode/speech
            - github.com/ndtorch/ndtorch/engine
            - github.com/ndtorch/ndtorch/model
            - github.com/ndtorch/ndtorch/pipeline
            - github.com/ndtorch/ndtorch/generate
            - github.com/ndtorch/ndtorch/serve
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
