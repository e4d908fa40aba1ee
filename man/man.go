// Package man embeds the man pages, so that "mcpx man DIR" can install them
// where no package did. They are generated from the command tree and from
// docs/config.md, by the test that fails when they are stale.
package man

import "embed"

//go:generate go test ../commands -run TestManPages -update

// Pages holds NAME.SECTION for each page.
//
//go:embed *.[15]
var Pages embed.FS
