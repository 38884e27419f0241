package sink

import (
	"cmp"
	"encoding/json"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/internal/file/parquetfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The kinds of column whose rows are lists of any length. Each row is given as a JSON array.
const (
	Integers Kind = "integers"
	Floats   Kind = "floats"
	Entities Kind = "entities"
	Segments Kind = "segments"
	Objects  Kind = "objects"
)

// items says what each kind lists: numbers, or objects with these members.
var items = map[Kind]parquetfile.Field{
	Integers: {DType: tensor.Int64},
	Floats:   {DType: tensor.Float32},
	Segments: {Fields: []parquetfile.Field{{Name: "start", DType: tensor.Float64}, {Name: "end", DType: tensor.Float64}, {Name: "text"}}},
	Objects:  {Fields: []parquetfile.Field{{Name: "label"}, {Name: "score", DType: tensor.Float32}, {Name: "box", DType: tensor.Float32, Lists: 1}}},
	Entities: {Fields: []parquetfile.Field{
		{Name: "label"}, {Name: "text"}, {Name: "start", DType: tensor.Int64}, {Name: "end", DType: tensor.Int64}, {Name: "score", DType: tensor.Float32},
	}},
}

func (k Kind) isList() bool { return k != Numbers && k != Text }

// stageList stages one row of a column of lists.
func stageList(b []byte, kind Kind, text string) ([]byte, error) {
	item := items[kind]
	if item.Fields == nil {
		var numbers []json.RawMessage
		err := json.Unmarshal([]byte(text), &numbers)
		b, stageErr := stageValues(parquetfile.StageShape(b, len(numbers)), item.DType, numbers)
		return b, cmp.Or(errors.WithStack(err), stageErr)
	}
	var objects []map[string]json.RawMessage
	err := errors.WithStack(json.Unmarshal([]byte(text), &objects))
	values := make([]json.RawMessage, len(objects))
	for k := 0; k < len(item.Fields) && err == nil; k++ {
		for i, object := range objects {
			values[i] = object[item.Fields[k].Name]
		}
		b, err = stageMember(b, item.Fields[k], values)
	}
	return b, err
}

// stageMember stages one member of each of a list's objects. If that is itself a list, all have one length.
func stageMember(b []byte, member parquetfile.Field, values []json.RawMessage) ([]byte, error) {
	if b = parquetfile.StageShape(b, len(values)); member.Lists == 0 {
		return stageValues(b, member.DType, values)
	}
	var all, list []json.RawMessage
	for _, value := range values {
		list = nil
		if err := json.Unmarshal(value, &list); err != nil {
			return b, errors.WithStack(err)
		}
		all = append(all, list...)
	}
	return stageValues(parquetfile.StageShape(b, len(list)), member.DType, all)
}

// stageValues stages numbers, or with no dtype texts.
func stageValues(b []byte, dtype tensor.DType, values []json.RawMessage) (_ []byte, err error) {
	for i := 0; i < len(values) && err == nil; i++ {
		if dtype != 0 {
			b, err = element.Parse(b, dtype, string(values[i]))
			continue
		}
		var text string
		err = errors.WithStack(json.Unmarshal(values[i], &text))
		b = parquetfile.StageText(b, text)
	}
	return b, err
}
