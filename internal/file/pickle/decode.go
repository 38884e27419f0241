package pickle

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/pkg/errors"
)

// Decode reads the pickle at the start of data. Followed through lists and dicts, the
// value is a finite tree within [MaxDepth] and [MaxValues], so callers may recurse freely.
func Decode(data []byte) (any, error) {
	v, _, err := Next(data)
	return v, err
}

// Next is [Decode] that also returns the bytes after the pickle.
func Next(data []byte) (value any, rest []byte, err error) {
	p, err := Parse(data)
	if err != nil {
		return nil, nil, err
	}
	budget := MaxValues
	if err := checkTree(p.Value, 0, &budget); err != nil {
		return nil, nil, errors.Wrap(err, "pickle")
	}
	return p.Value, data[p.Size:], nil
}

// Pickle is all that a pickle holds.
type Pickle struct {
	Value    any                 // may nest to any depth, and contain itself
	Storages map[string]*Storage // by key, even those that Value does not lead to
	Size     int                 // in bytes
}

// Parse reads the pickle at the start of data, for a caller that bounds its own walk.
func Parse(data []byte) (Pickle, error) {
	d := decoder{data: data[:min(len(data), MaxBytes)], memo: map[uint64]any{}, storages: map[string]*Storage{}}
	value := d.run()
	if d.err != nil {
		return Pickle{}, errors.Wrapf(d.err, "pickle, at byte %d", d.pos)
	}
	return Pickle{value, d.storages, d.pos}, nil
}

// decoder is Python's pickle machine, for the binary protocols (2 to 5). After
// a failure its methods return zero values, and run stops.
type decoder struct {
	data     []byte
	pos      int
	stack    []any
	marks    []int
	memo     map[uint64]any
	storages map[string]*Storage
	encoded  int // bytes made by latin1
	err      error
}

func (d *decoder) run() any {
	for range MaxValues {
		op := byte(d.uint(1))
		if d.err != nil {
			return nil
		}
		if op == '.' { // STOP
			return d.pop()
		}
		if !d.literal(op) && !d.container(op) && !d.object(op) && !d.bookkeeping(op) {
			d.fail("instruction %#02x is not supported; the file is damaged, or was saved with a pickle protocol below 2", op)
		}
	}
	d.fail("it is longer than %d instructions", MaxValues)
	return nil
}

func (d *decoder) literal(op byte) bool {
	switch op {
	case 'N': // NONE
		d.push(nil)
	case 0x88, 0x89: // NEWTRUE, NEWFALSE
		d.push(op == 0x88)
	case 'K': // BININT1
		d.push(int64(d.uint(1)))
	case 'M': // BININT2
		d.push(int64(d.uint(2)))
	case 'J': // BININT
		d.push(int64(int32(d.uint(4))))
	case 'I': // INT, which Python 2 wrote for more than 32 bits
		n, err := strconv.ParseInt(d.line(), 10, 64)
		if err != nil {
			d.fail("an integer is damaged")
		}
		d.push(n)
	case 0x8a: // LONG1
		d.push(long(d.take(d.uint(1))))
	case 0x8b: // LONG4
		d.push(long(d.take(d.uint(4))))
	case 'G': // BINFLOAT
		if b := d.take(8); b != nil {
			d.push(math.Float64frombits(binary.BigEndian.Uint64(b)))
		}
	case 0x8c, 'U': // SHORT_BINUNICODE, SHORT_BINSTRING
		d.push(string(d.take(d.uint(1))))
	case 'X', 'T': // BINUNICODE, BINSTRING
		d.push(string(d.take(d.uint(4))))
	case 0x8d: // BINUNICODE8
		d.push(string(d.take(d.uint(8))))
	case 'C': // SHORT_BINBYTES
		d.push(d.take(d.uint(1)))
	case 'B': // BINBYTES
		d.push(d.take(d.uint(4)))
	case 0x8e, 0x96: // BINBYTES8, BYTEARRAY8
		d.push(d.take(d.uint(8)))
	default:
		return false
	}
	return true
}

func (d *decoder) container(op byte) bool {
	switch op {
	case ']', 0x8f: // EMPTY_LIST, EMPTY_SET
		d.push(&List{})
	case '}': // EMPTY_DICT
		d.push(&Dict{})
	case ')': // EMPTY_TUPLE
		d.push(&List{Tuple: true})
	case 0x85, 0x86, 0x87: // TUPLE1, TUPLE2, TUPLE3
		d.push(&List{Items: d.popN(int(op - 0x84)), Tuple: true})
	case 't', 'l', 0x91: // TUPLE, LIST, FROZENSET
		d.push(&List{Items: d.popToMark(), Tuple: op == 't'})
	case 'a': // APPEND
		d.appendItems(d.popN(1))
	case 'e', 0x90: // APPENDS, ADDITEMS
		d.appendItems(d.popToMark())
	case 's': // SETITEM
		d.setItems(d.popN(2))
	case 'u': // SETITEMS
		d.setItems(d.popToMark())
	default:
		return false
	}
	return true
}

func (d *decoder) object(op byte) bool {
	switch op {
	case 'c': // GLOBAL
		d.push(&Object{Class: d.line() + "." + d.line()})
	case 0x93: // STACK_GLOBAL
		name, _ := d.pop().(string)
		module, _ := d.pop().(string)
		// The cut keeps a long memoised string from being copied at each use.
		d.push(&Object{Class: module[:min(len(module), maxName)] + "." + name[:min(len(name), maxName)]})
	case 0x92: // NEWOBJ_EX
		d.pop()
		fallthrough
	case 'R', 0x81: // REDUCE, NEWOBJ
		args := d.pop()
		d.push(d.call(d.pop(), args))
	case 'b': // BUILD
		// The state of anything else is its attributes, such as a state dict's _metadata.
		state := d.pop()
		if o, ok := d.top().(*Object); ok {
			o.State = state
		}
	case 'Q': // BINPERSID
		d.push(d.storage(d.pop()))
	default:
		return false
	}
	return true
}

const maxName = 100

func (d *decoder) bookkeeping(op byte) bool {
	switch op {
	case 0x80: // PROTO
		d.take(1)
	case 0x95: // FRAME
		d.take(8)
	case '(': // MARK
		d.marks = append(d.marks, len(d.stack))
	case '0': // POP
		d.pop()
	case '1': // POP_MARK
		d.popToMark()
	case 'q': // BINPUT
		d.memo[d.uint(1)] = d.top()
	case 'r': // LONG_BINPUT
		d.memo[d.uint(4)] = d.top()
	case 0x94: // MEMOIZE
		d.memo[uint64(len(d.memo))] = d.top()
	case 'h': // BINGET
		d.recall(d.uint(1))
	case 'j': // LONG_BINGET
		d.recall(d.uint(4))
	default:
		return false
	}
	return true
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = errors.Errorf(format, args...)
	}
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.data)-d.pos) {
		if len(d.data) == MaxBytes {
			d.fail("it is longer than %d bytes", MaxBytes)
		}
		d.fail("it is cut short")
		return nil
	}
	d.pos += int(n)
	return d.data[d.pos-int(n) : d.pos]
}

func (d *decoder) uint(width uint64) uint64 {
	var b [8]byte
	copy(b[:], d.take(width))
	return binary.LittleEndian.Uint64(b[:])
}

func (d *decoder) line() string {
	line, _, _ := bytes.Cut(d.data[d.pos:], []byte("\n"))
	d.take(uint64(len(line)) + 1)
	return string(line)
}

// long decodes a little-endian two's complement integer.
func long(b []byte) any {
	if len(b) > 8 {
		return &Object{Class: "builtins.int"}
	}
	var word [8]byte
	copy(word[:], b)
	unused := 64 - 8*len(b)
	return int64(binary.LittleEndian.Uint64(word[:])) << unused >> unused
}

func (d *decoder) push(v any) { d.stack = append(d.stack, v) }

func (d *decoder) top() any {
	if len(d.stack) == 0 {
		d.fail("an instruction has no operand")
		return nil
	}
	return d.stack[len(d.stack)-1]
}

func (d *decoder) pop() any {
	v := d.top()
	d.stack = d.stack[:max(len(d.stack)-1, 0)]
	return v
}

func (d *decoder) popN(n int) []any {
	if n < 0 || n > len(d.stack) {
		d.fail("an instruction has too few operands")
		return nil
	}
	rest := len(d.stack) - n
	items := append([]any(nil), d.stack[rest:]...)
	d.stack = d.stack[:rest]
	return items
}

func (d *decoder) popToMark() []any {
	if len(d.marks) == 0 {
		d.fail("a list ends that was never begun")
		return nil
	}
	mark := d.marks[len(d.marks)-1]
	d.marks = d.marks[:len(d.marks)-1]
	return d.popN(len(d.stack) - mark)
}

func (d *decoder) recall(key uint64) {
	v, ok := d.memo[key]
	if !ok {
		d.fail("it refers to value %d, which it never defined", key)
	}
	d.push(v)
}

func (d *decoder) appendItems(items []any) {
	switch to := d.top().(type) {
	case *List:
		to.Items = append(to.Items, items...)
	case *Object:
		to.Items = append(to.Items, items...)
	default:
		d.fail("it appends to something that is not a list")
	}
}

func (d *decoder) setItems(pairs []any) {
	if len(pairs)%2 != 0 {
		d.fail("a dict has a key with no value")
		return
	}
	switch to := d.top().(type) {
	case *Dict:
		to.add(pairs)
	case *Object:
		to.Entries.add(pairs)
	default:
		d.fail("it sets a key of something that is not a dict")
	}
}

func (d *Dict) add(pairs []any) {
	for i := 0; i < len(pairs); i += 2 {
		d.Keys, d.Values = append(d.Keys, pairs[i]), append(d.Values, pairs[i+1])
	}
}

// latin1 undoes the way that protocol 2 writes bytes: as text, a character for each.
func (d *decoder) latin1(text string) []byte {
	if d.encoded += len(text); d.encoded > MaxBytes { // one memoised text could be copied by every instruction
		d.fail("it is longer than %d bytes", MaxBytes)
		return nil
	}
	data := make([]byte, 0, len(text))
	for _, r := range text {
		if r > math.MaxUint8 {
			d.fail("a string of bytes is damaged")
		}
		data = append(data, byte(r))
	}
	return data
}
