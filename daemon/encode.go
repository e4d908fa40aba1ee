package daemon

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"mcpx/internal/rawjson"
)

// appendJSON encodes a request or a frame's header, leaving out fields that are
// zero. encoding/json would first study every type that they could hold, which
// in a process that sends one request is a tenth of a warm call.
func appendJSON(out []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Pointer:
		return appendJSON(out, v.Elem())
	case reflect.String:
		return append(out, rawjson.Quote(v.String())...)
	case reflect.Bool:
		return strconv.AppendBool(out, v.Bool())
	case reflect.Int, reflect.Int64:
		return strconv.AppendInt(out, v.Int(), 10)
	case reflect.Struct:
		return appendStruct(out, v)
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[json.RawMessage]() {
			return appendRaw(out, v.Bytes())
		}
		out = append(out, '[')
		for i := range v.Len() {
			out = appendJSON(separate(out), v.Index(i))
		}
		return append(out, ']')
	}
	encoded, _ := rawjson.Marshal(v.Interface()) // of headers and progress, which are rare
	return appendRaw(out, encoded)
}

func appendStruct(out []byte, v reflect.Value) []byte {
	out = append(out, '{')
	for i := range v.NumField() {
		field := v.Field(i)
		if field.IsZero() {
			continue
		}
		if name, _, _ := strings.Cut(v.Type().Field(i).Tag.Get("json"), ","); name != "-" {
			out = append(append(append(separate(out), '"'), name...), '"', ':')
			out = appendJSON(out, field)
		}
	}
	return append(out, '}')
}

// appendRaw keeps a header on one line.
func appendRaw(out, value []byte) []byte {
	if len(value) == 0 {
		return append(out, "null"...)
	}
	return append(out, rawjson.Compact(value)...)
}

// separate adds a comma, unless an object or an array has just begun.
func separate(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}

// parseHeader reads a frame's line. For the same reason, the usual ones do not go through encoding/json.
func parseHeader(line []byte) (f *frame, err error) {
	if rawjson.First(line) != '{' || rawjson.Check(line) != nil {
		return unmarshalHeader(line)
	}
	f = &frame{}
	for key, value := range rawjson.Members(line) {
		switch string(key) {
		case "type":
			f.Type = frameType(rawjson.Text(value))
		case "size":
			f.Size, err = strconv.Atoi(string(value))
		case "id":
			f.ID, err = strconv.Atoi(string(value))
		case "wire":
			f.Wire, err = strconv.Atoi(string(value))
		default:
			return unmarshalHeader(line)
		}
		if err != nil {
			return nil, err
		}
	}
	return f, nil
}

func unmarshalHeader(line []byte) (*frame, error) {
	f := &frame{}
	return f, json.Unmarshal(line, f)
}
