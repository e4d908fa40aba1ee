// Package docs embeds the manual, for the demo server to search.
package docs

import "embed"

// Pages holds one Markdown file for each page. An embed.FS is read-only data:
// it costs nothing until it is opened.
//
//go:embed *.md
var Pages embed.FS
