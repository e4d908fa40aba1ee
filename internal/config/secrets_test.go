package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestNoListingOrErrorShowsASecret(t *testing.T) {
	for _, entry := range []string{
		`{command: "/no/server serve DB_PASS=hush-hush"}`,
		`{command: "DB_PASS=hush-hush server"}`,
		`{command: server, args: [-c, "run --password 'hush-hush'"]}`,
		`{command: server, args: "--token hush-hush"}`,
		`{command: server, args: [--token, "${UNSET:-hush-hush}"]}`,
		`{command: server, args: [hush-hush], env: {TOKEN: hush-hush}}`,
		`{url: "http://h", oauth: {private_key: "${PEM}"}}`,
	} {
		w := newWorld(t)
		w.entry(entry)
		c := w.load("PEM=-----BEGIN PRIVATE KEY-----\nhush//hush\n")
		entries, _ := c.Entries()
		_, err := c.Resolve("s", Extra{})
		if said := fmt.Sprintf("%v %#v %q", entries, err, w.warnings); len(entries) != 1 || strings.Contains(said, "hush") {
			t.Errorf("%s: got %s", entry, said)
		}
	}
}
