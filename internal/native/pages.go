package native

import "github.com/ndtorch/ndtorch/internal/tensor"

var (
	pageLayerBytes = NewEntry("page_layer_bytes")
	pageClear      = NewEntry("page_clear")
	pageCopy       = NewEntry("page_copy")
)

// PageLayerBytes returns how much of a page of keys and values one layer takes.
func PageLayerBytes(pages tensor.PageType, keyHeads, features int) (int, error) {
	reply, err := pageLayerBytes.Do(pages.Values, int64(keyHeads), int64(features))
	if err != nil {
		return 0, err
	}
	return int(reply.Int()), nil
}

// ClearPage readies a new page, whose heads have so many features. It writes only what a kernel may read before any token is there.
func ClearPage(page Handle, features int) error {
	_, err := pageClear.Do(page, int64(features))
	return err
}

// CopyPage copies at least the tokens from first up to end, between two pages of one kind.
func CopyPage(to, from Handle, first, end, features int) error {
	_, err := pageCopy.Do(to, from, int64(first), int64(end), int64(features))
	return err
}
