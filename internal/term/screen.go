package term

import (
	"io"
	"os"

	"golang.org/x/term"
)

const defaultWidth = 80

// Screen describes where a stream leads. The zero Screen is a file or a pipe.
type Screen struct {
	Terminal bool
	Color    bool
	Width    int
}

// Inspect finds out whether w is a terminal, how wide, and whether colour is wanted there.
func Inspect(w io.Writer) Screen {
	f, ok := w.(*os.File)
	if !ok {
		return Screen{}
	}
	conn, err := f.SyscallConn() // Fd would put the file in blocking mode
	if err != nil {
		return Screen{}
	}
	var screen Screen
	_ = conn.Control(func(fd uintptr) {
		columns, _, err := term.GetSize(int(fd))
		if err != nil {
			return
		}
		if columns <= 0 {
			columns = defaultWidth
		}
		screen = Screen{Terminal: true, Width: columns, Color: os.Getenv("NO_COLOR") == "" && !dumb()}
	})
	return screen
}

// dumb reports whether the terminal understands no escapes.
func dumb() bool { return os.Getenv("TERM") == "dumb" }

// Bold emphasizes text, where there is colour.
func (s Screen) Bold(text string) string { return s.style("1", text) }

// Faint tones text down, where there is colour.
func (s Screen) Faint(text string) string { return s.style("2", text) }

func (s Screen) style(code, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
