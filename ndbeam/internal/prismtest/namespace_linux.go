// Package prismtest lets a test run Prism safely.
package prismtest

import (
	"bytes"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

const optIn = "NDBEAM_PRISM_ON_ALL_INTERFACES"

// Isolated reports whether Prism may start in this process. Prism takes jobs from anyone, on every
// interface, so the test runs again in a network namespace that has only loopback.
func Isolated(t *testing.T) bool {
	if testenv.InChild(t) {
		raiseLoopback(t)
		return true
	}
	var out bytes.Buffer
	child := testenv.ChildCommand(t)
	child.Stdout, child.Stderr = &out, &out
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := child.Start(); err != nil {
		if os.Getenv(optIn) == "1" {
			return true
		}
		t.Fatalf("cannot make a network namespace (%v), and Prism would take jobs on every interface of this machine; "+
			"allow user namespaces, or set %s=1 to run it so", err, optIn)
	}
	require.NoError(t, child.Wait(), "in the namespace:\n%s", &out)
	require.Contains(t, out.String(), "--- PASS: "+t.Name())
	return false
}

func raiseLoopback(t *testing.T) {
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	for _, each := range interfaces {
		require.Zero(t, each.Flags&net.FlagUp, "%s is up, so this is no new network namespace", each.Name)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	require.NoError(t, err)
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	require.NoError(t, err)
	request.SetUint16(unix.IFF_UP)
	require.NoError(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}
