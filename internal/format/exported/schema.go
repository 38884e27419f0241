package exported

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The types in this file mirror the parts that we read of PyTorch's torch/_export/serde/schema.py.

type versionJSON struct {
	SchemaVersion struct{ Major, Minor int } `json:"schema_version"`
	TorchVersion  string                     `json:"torch_version"`
}

type programJSON struct {
	versionJSON
	GraphModule struct {
		Graph     graphJSON
		Signature struct {
			InputSpecs  []union `json:"input_specs"`
			OutputSpecs []union `json:"output_specs"`
		}
		Calls []struct {
			Signature *callJSON
		} `json:"module_call_graph"`
		NamedTuples map[string]struct {
			Fields []string `json:"field_names"`
		} `json:"treespec_namedtuple_fields"`
	} `json:"graph_module"`
	Ranges map[string]struct {
		Min *float64 `json:"min_val"`
		Max *float64 `json:"max_val"`
	} `json:"range_constraints"`
	Guards []string `json:"guards_code"`
}

type callJSON struct {
	InSpec   string   `json:"in_spec"`
	OutSpec  string   `json:"out_spec"`
	ArgNames []string `json:"forward_arg_names"`
}

type graphJSON struct {
	Inputs, Outputs []union
	Nodes           []nodeJSON
	Tensors         map[string]*tensorJSON `json:"tensor_values"`
	Ints            map[string]numberJSON  `json:"sym_int_values"`
	Floats          map[string]numberJSON  `json:"sym_float_values"`
	Bools           map[string]numberJSON  `json:"sym_bool_values"`
}

type nodeJSON struct {
	Name, Target string
	Inputs       []argumentJSON
	Outputs      []union
	Metadata     struct {
		StackTrace string `json:"stack_trace"`
	}
}

type argumentJSON struct {
	Name string
	Arg  union
}

type tensorJSON struct {
	DType          int
	Sizes, Strides []numberJSON
	Offset         numberJSON `json:"storage_offset"`
	Layout         int
}

// numberJSON is a SymInt, or the symbolic case of a SymFloat or SymBool.
type numberJSON struct {
	Int  *int64 `json:"as_int"`
	Expr *struct {
		Text string   `json:"expr_str"`
		Hint struct { // its value for the example inputs, which may not fit an int64
			Int *float64 `json:"as_int"`
		}
	} `json:"as_expr"`
}

// specJSON has the fields of every kind of input and output spec.
type specJSON struct {
	Arg       json.RawMessage
	Parameter string `json:"parameter_name"`
	Buffer    string `json:"buffer_name"`
	Constant  string `json:"tensor_constant_name"`
	Object    string `json:"custom_obj_name"`
}

type payloadJSON struct {
	Path    string      `json:"path_name"`
	Pickled bool        `json:"use_pickle"`
	Tensor  *tensorJSON `json:"tensor_meta"`
}

// A union is an object with one field, whose name says what its value is.
type union struct {
	kind  string
	value []byte
}

// UnmarshalJSON splits the object by hand, which halves the time to read a graph. The decoder has
// checked its syntax, and a second field makes value fail to decode.
func (u *union) UnmarshalJSON(data []byte) error {
	key, value, ok := bytes.Cut(data, []byte(":"))
	if !ok || data[0] != '{' {
		return errors.Errorf("expected an object with one field, found %.40s", data)
	}
	u.kind = string(bytes.Trim(key, "{\" \t\r\n"))
	u.value = bytes.Clone(value[:len(value)-1])
	return nil
}

func decode[T any](data []byte) (T, error) {
	var value T
	return value, errors.WithStack(json.Unmarshal(data, &value))
}

// floatJSON is a number, or one of the strings "Infinity", "-Infinity" and "NaN".
type floatJSON float64

func (f *floatJSON) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseFloat(string(bytes.Trim(data, `"`)), 64)
	*f = floatJSON(value)
	return errors.WithStack(err)
}

// The schema numbers its enumerations otherwise than libtorch does.
var (
	dtypes = map[int]tensor.DType{
		1: tensor.Uint8, 2: tensor.Int8, 3: tensor.Int16, 4: tensor.Int32, 5: tensor.Int64,
		6: tensor.Float16, 7: tensor.Float32, 8: tensor.Float64,
		9: tensor.Complex32, 10: tensor.Complex64, 11: tensor.Complex128,
		12: tensor.Bool, 13: tensor.BFloat16, 28: tensor.Uint16, 34: tensor.Uint32, 35: tensor.Uint64,
		29: tensor.Float8E4M3FN, 30: tensor.Float8E5M2,
		31: tensor.Float8E4M3FNUZ, 32: tensor.Float8E5M2FNUZ, 33: tensor.Float8E8M0FNU,
	}
	layouts = map[int]graph.Layout{1: 1, 2: 2, 3: 4, 4: 5, 5: 6, 6: 3, 7: graph.Strided}
	formats = map[int]graph.MemoryFormat{
		1: graph.Contiguous, 2: graph.ChannelsLast, 3: graph.ChannelsLast3D, 4: graph.Preserve,
	}
)

func enumeration[T any](table map[int]T, what string, code int) (T, error) {
	value, ok := table[code]
	if !ok {
		return value, errors.Errorf("%s number %d of the export schema is not supported", what, code)
	}
	return value, nil
}

// ranges returns the bounds of the program's symbols.
func (file *programJSON) ranges() map[string]sym.Range {
	ranges := map[string]sym.Range{}
	for name, bounds := range file.Ranges {
		r := sym.Unbounded
		if bounds.Min != nil && math.Abs(*bounds.Min) < 1<<63 {
			r.Min, r.Assumed = int64(*bounds.Min), *bounds.Min == 2
		}
		if bounds.Max != nil && math.Abs(*bounds.Max) < 1<<63 {
			r.Max = int64(*bounds.Max)
		}
		ranges[name] = r
	}
	return ranges
}

func (t *tensorJSON) exampleShape() []int {
	if t == nil {
		return nil
	}
	shape := make([]int, len(t.Sizes))
	for i, size := range t.Sizes {
		switch {
		case size.Expr != nil && size.Expr.Hint.Int != nil:
			shape[i] = int(*size.Expr.Hint.Int)
		case size.Int != nil:
			shape[i] = int(*size.Int)
		default:
			return nil
		}
	}
	return shape
}
