package ndtorch

import "embed"

// Sources holds the native wrapper's source and the libtorch pin. It exists so
// that `ndtorch setup` can build the wrapper from a vendored or read-only copy
// of this module. Programs have no use for it, and its contents may change.
//
//go:embed CMakeLists.txt cgo third_party/*.yml third_party/NOTICES.md LICENSE
var Sources embed.FS
