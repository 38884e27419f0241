package progress

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
)

// A finished output is marked with an extended attribute, so that a script that runs several jobs can
// itself be run again. Where the file system has none, a finished job is done a second time.
const markName = "user.ndtorch.job"

type mark struct {
	Job string `json:"job"`
	Counts
}

// digestOf is of a job, and of its output as the job left it.
func digestOf(output string, id identity) string {
	info, err := os.Stat(output)
	if err != nil {
		return ""
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%d %d %d %q", version, info.Size(), info.ModTime().UnixNano(), id.Flags)
	for _, read := range id.Reads {
		fmt.Fprint(sum, read.Content)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func writeMark(output string, r record) {
	data, _ := json.Marshal(mark{digestOf(output, r.identity), r.Counts}) // These types cannot fail.
	_ = setAttribute(output, markName, data)
}

// readMark reports whether an output is this job's, and unchanged since.
func readMark(output string, id identity) (Counts, bool) {
	var m mark
	data := make([]byte, 1024)
	if n, err := getAttribute(output, markName, data); err != nil || json.Unmarshal(data[:n], &m) != nil || m.Job != digestOf(output, id) {
		return Counts{}, false
	}
	return m.Counts, true
}
