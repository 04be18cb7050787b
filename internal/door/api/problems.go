package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
)

// Huma has only this global for the shape of the errors that it finds itself.
func init() { huma.NewError = validationProblem }

var usualProblems = map[int]struct{ code, hint string }{
	http.StatusBadRequest:            {schema.CodeInvalid, "Correct the request; /openapi.json describes it."},
	http.StatusForbidden:             {schema.CodeForbidden, ""},
	http.StatusNotFound:              {schema.CodeNotFound, "Check the name against those that exist."},
	http.StatusConflict:              {schema.CodeInUse, "Try again once what uses it has finished."},
	http.StatusRequestEntityTooLarge: {schema.CodeTooLarge, "Send less at a time."},
	http.StatusUnprocessableEntity:   {schema.CodeKeyReused, "Give each different send a key of its own."},
	http.StatusInternalServerError:   {schema.CodeInternal, "See the broker's log."},
	http.StatusServiceUnavailable:    {schema.CodeUnavailable, "Try again shortly."},
	http.StatusGatewayTimeout:        {schema.CodeNoReply, "Check that something receives from that destination and answers to reply_to, or wait longer."},
	http.StatusInsufficientStorage:   {schema.CodeFull, "Try again later, or free space by consuming or purging messages."},
}

var brokerStatuses = []struct {
	kind   error
	status int
}{
	{broker.ErrInvalid, http.StatusBadRequest},
	{broker.ErrInvalidDestination, http.StatusBadRequest},
	{broker.ErrInvalidSelector, http.StatusBadRequest},
	{broker.ErrTooLarge, http.StatusRequestEntityTooLarge},
	{broker.ErrNotFound, http.StatusNotFound},
	{broker.ErrInUse, http.StatusConflict},
	{broker.ErrFull, http.StatusInsufficientStorage},
	{broker.ErrClosed, http.StatusServiceUnavailable},
	{context.Canceled, http.StatusServiceUnavailable},
}

func problem(status int, format string, args ...any) *schema.Problem {
	usual := usualProblems[status]
	return &schema.Problem{
		Title: http.StatusText(status), Status: status, Code: cmp.Or(usual.code, schema.CodeInvalid),
		Detail: fmt.Sprintf(format, args...), Hint: usual.hint,
	}
}

func invalid(format string, args ...any) *schema.Problem {
	return problem(http.StatusBadRequest, format, args...)
}

func hinted(p *schema.Problem, hint string) *schema.Problem {
	p.Hint = hint
	return p
}

// located says where in the request an error lies.
func located(err error, format string, args ...any) *schema.Problem {
	p, location := problemOf(err), fmt.Sprintf(format, args...)
	p.Errors = []schema.Fault{{Location: location, Message: p.Detail}}
	p.Detail = strings.TrimPrefix(location, "body.") + ": " + p.Detail
	return p
}

func problemOf(err error) *schema.Problem {
	if p, ok := errors.AsType[*schema.Problem](err); ok {
		return p
	}
	if errors.Is(err, broker.ErrOutcomeUnknown) {
		p := problem(http.StatusInternalServerError, "%v", err)
		p.Code = schema.CodeOutcomeUnknown
		return hinted(p, "It may have taken effect. Look before repeating it, or repeat a send with the same Idempotency-Key.")
	}
	for _, known := range brokerStatuses {
		if errors.Is(err, known.kind) {
			return problem(known.status, "%v", err)
		}
	}
	return problem(http.StatusInternalServerError, "%v", err)
}

// maxFaults keeps the answer to a request with countless mistakes short.
const maxFaults = 20

func validationProblem(status int, text string, causes ...error) huma.StatusError {
	if status == http.StatusUnprocessableEntity {
		status = http.StatusBadRequest
	}
	p := problem(status, "%s", text)
	for _, cause := range causes[:min(len(causes), maxFaults)] {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			p.Errors = append(p.Errors, schema.Fault{Location: detail.Location, Message: detail.Message})
		}
	}
	if len(p.Errors) > 0 {
		p.Detail = strings.TrimPrefix(p.Errors[0].Location, "body.") + ": " + p.Errors[0].Message
	}
	return p
}

func writeProblem(w http.ResponseWriter, p *schema.Problem) {
	w.Header().Set("Content-Type", p.ContentType(""))
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // a client that has gone cannot be told
}
