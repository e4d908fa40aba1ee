package session

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"mcpx/internal/api"
	"mcpx/internal/rawjson"
)

// statusError is an HTTP response that holds no result.
type statusError struct {
	code       int
	body       []byte
	rpc        *rpcError // if the body is a JSON-RPC error
	notMCP     string    // for a success: what it held instead
	location   string
	retryAfter time.Duration
	inSession  bool // the request named a session
}

func newStatusError(req *http.Request, resp *http.Response, transport api.Transport) *statusError {
	e := &statusError{code: resp.StatusCode, location: resp.Header.Get("Location")}
	e.inSession = req.Header.Get(headerSession) != "" || transport == api.SSE && req.Method == http.MethodPost
	e.body, _ = readBody(resp, 64<<10)
	if object := rawjson.Get(e.body, "error"); rawjson.Check(e.body) == nil && rawjson.Get(object, "code") != nil {
		e.rpc = parseRPCError(object)
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		e.retryAfter = time.Duration(seconds) * time.Second
	}
	return e
}

func (e *statusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("it answered HTTP %d %s", e.code, http.StatusText(e.code)))
	switch detail := strings.Join(strings.Fields(string(e.body)), " "); {
	case e.notMCP != "":
		return text + " with " + e.notMCP + ", which is no MCP message"
	case e.location != "":
		return text + ", pointing to " + e.location
	case e.rpc != nil:
		return text + ": " + e.rpc.message
	case detail != "" && len(detail) <= 300 && detail[0] != '<' && detail != http.StatusText(e.code):
		return text + ": " + detail
	}
	return text
}

func (e *statusError) unauthorized() bool {
	return e.code == http.StatusUnauthorized || e.code == http.StatusForbidden
}

// notRun reports whether the status says that the request was turned away unprocessed.
func (e *statusError) notRun() bool {
	switch e.code {
	case http.StatusBadRequest: // some gateways say this of any failure behind them
		return e.blamesSession()
	case http.StatusMovedPermanently, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusNotAcceptable, http.StatusProxyAuthRequired, http.StatusGone, http.StatusRequestEntityTooLarge,
		http.StatusRequestURITooLong, http.StatusUnsupportedMediaType, http.StatusMisdirectedRequest,
		http.StatusTooManyRequests, http.StatusRequestHeaderFieldsTooLarge:
		return true
	}
	return e.unauthorized()
}

// refusesRequest reports whether a JSON-RPC error under this status is the server's answer to the request itself.
func (e *statusError) refusesRequest() bool {
	return e.code == http.StatusBadRequest || e.code == http.StatusNotFound
}

// sessionExpired reports whether the server no longer knows the session. The
// spec says 404; many servers say 400, in words of their own or in none.
func (e *statusError) sessionExpired() bool {
	switch {
	case !e.inSession:
		return false
	case e.code == http.StatusBadRequest:
		return e.rpc == nil || e.blamesSession()
	}
	return e.code == http.StatusNotFound
}

func (e *statusError) blamesSession() bool {
	if e.rpc != nil {
		return blamesSession(e.rpc.message)
	}
	return blamesSession(string(e.body))
}

func blamesSession(message string) bool {
	text := strings.ToLower(message)
	for _, word := range []string{"invalid", "valid session", "expired", "not found", "unknown", "terminated"} {
		if strings.Contains(text, "session") && strings.Contains(text, word) {
			return true
		}
	}
	return strings.Contains(text, "not initialized")
}

func mediaType(resp *http.Response) string {
	name, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return name
}

func readBody(resp *http.Response, limit int64) ([]byte, error) {
	defer resp.Body.Close()
	if resp.ContentLength > limit {
		return nil, errTooLarge
	}
	if resp.ContentLength > 0 {
		body := make([]byte, resp.ContentLength)
		_, err := io.ReadFull(resp.Body, body)
		return body, err
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if int64(len(body)) > limit {
		return nil, errTooLarge
	}
	return body, err
}

// withAnswer gives resp the body that the SDK is to read.
func withAnswer(resp *http.Response, answer *jsonrpc.Response) (*http.Response, error) {
	body, err := jsonrpc.EncodeMessage(answer)
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return resp, err
}
