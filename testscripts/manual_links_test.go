package testscripts

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	markdownLink = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestManualLinksLeadSomewhere(t *testing.T) {
	for _, page := range manualPages(t) {
		for _, link := range localLinks(t, page) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, but there is no such heading", page, link)
			}
		}
	}
}

func TestManualPagesAreInTheREADME(t *testing.T) {
	links := localLinks(t, "../README.md")
	for _, page := range manualPages(t) {
		if name := strings.TrimPrefix(page, "../"); name != "README.md" && !slices.Contains(links, name) {
			t.Errorf("the README does not link to %s", name)
		}
	}
}

func localLinks(t *testing.T, page string) (links []string) {
	prose, _ := readPage(t, page)
	for _, match := range markdownLink.FindAllStringSubmatch(strings.Join(prose, "\n"), -1) {
		if !strings.Contains(match[1], "://") {
			links = append(links, match[1])
		}
	}
	return links
}

func anchors(t *testing.T, page string) (names []string) {
	prose, _ := readPage(t, page)
	for _, line := range prose {
		if strings.HasPrefix(line, "#") {
			heading := notInAnchor.ReplaceAllString(strings.TrimLeft(line, "# "), "")
			names = append(names, strings.ReplaceAll(strings.ToLower(heading), " ", "-"))
		}
	}
	return names
}
