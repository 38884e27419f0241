// Package wire reads the requests of OpenAI's protocol, and shapes its answers. It does no I/O, and runs no model.
package wire

import (
	"fmt"
	"net/http"
)

// Object is a JSON object in an answer.
type Object = map[string]any

// Error is a failure as its client is told of it.
type Error struct {
	Status int
	// Code is a word for programs, and Param the field at fault. Either may be empty.
	Code, Param string
	Message     string
}

// Errorf returns an error that blames no single field.
func Errorf(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid returns the error of a field. Its message starts with the field's name.
func Invalid(param, format string, args ...any) *Error {
	return &Error{Status: http.StatusBadRequest, Code: "invalid_value", Param: param, Message: fmt.Sprintf("%q ", param) + fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Body returns the error in OpenAI's shape.
func (e *Error) Body() Object {
	kind := "invalid_request_error"
	if e.Status == http.StatusTooManyRequests {
		kind = "rate_limit_error"
	} else if e.Status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return Object{"error": Object{"message": e.Message, "type": kind, "param": orNull(e.Param), "code": orNull(e.Code)}}
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}
