package native

import (
	"fmt"
	"os"
	"path/filepath"
)

// tidyAfterOpenMP is called before LLVM's or Intel's OpenMP starts, and its result afterwards.
//
// As it starts, OpenMP writes a file by which a second copy in the process would find the first.
// It removes the file in a C exit handler, which a Go program never runs. So the file goes at once.
func tidyAfterOpenMP() (tidy func()) {
	name := fmt.Sprintf("__KMP_REGISTERED_LIB_%d_%d", os.Getpid(), os.Getuid())
	return tidyAfter(filepath.Join("/dev/shm", name), filepath.Join("/tmp", name))
}

// tidyAfter takes the places that OpenMP tries. It writes through a mapping, and would die of
// SIGBUS in a folder that is full. A directory of the file's name makes it pass over such a one.
func tidyAfter(paths ...string) (tidy func()) {
	for _, path := range paths {
		if trial, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
			_, full := trial.WriteString(path)
			_, _ = trial.Close(), os.Remove(path)
			if full == nil {
				break
			}
			_ = os.Mkdir(path, 0o700)
		}
	}
	return func() {
		for _, path := range paths {
			_ = os.Remove(path) // GNU's OpenMP writes none.
		}
	}
}
