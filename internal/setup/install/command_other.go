//go:build !linux

package install

import "os/exec"

func dieWithParent(*exec.Cmd) {}
