package install

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a tool from writing on after a killed setup has lost its lock.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
