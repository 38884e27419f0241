package native

// Arguments reads back the values of a request that BeginCall started. It calls
// tensor for each tensor, in order. Objects and the device read as nil.
func (r *Request) Arguments(tensor func() any) []any {
	in := Reply{words: (*r)[callWords:]}
	var read func() any
	read = func() any {
		switch tag := in.words[0] & tagMask; tag {
		case tagTensor:
			in.payload(tag)
			return tensor()
		case tagObject:
			in.payload(tag)
			return nil
		case tagDevice:
			in.header(tag)
			return nil
		case tagDefault:
			in.header(tag)
			return Default{}
		case tagList, tagTuple, tagDict:
			n := in.header(tag)
			if tag == tagDict {
				n *= 2
			}
			items := make([]any, n)
			for i := range items {
				items[i] = read()
			}
			return items
		}
		return in.Value(nil)
	}
	var values []any
	for in.More() {
		values = append(values, read())
	}
	return values
}
