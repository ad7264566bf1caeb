package manual

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

type page struct {
	path   string
	blocks []block
	// prose is the text outside the blocks.
	prose string
}

// block is a fenced block. info is the words after its opening fence.
type block struct {
	line int
	info []string
	text string
}

func (b block) is(language string) bool { return len(b.info) > 0 && b.info[0] == language }

func readPage(t *testing.T, path string) page {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p, fenced := page{path: path}, false
	for i, line := range slices.Collect(strings.Lines(string(text))) {
		switch info, fence := strings.CutPrefix(strings.TrimSpace(line), "```"); {
		case fence:
			if fenced = !fenced; fenced {
				p.blocks = append(p.blocks, block{line: i + 1, info: strings.Fields(info)})
			}
		case fenced:
			p.blocks[len(p.blocks)-1].text += line
		default:
			p.prose += line
		}
	}
	return p
}

func eachPage(t *testing.T, test func(*testing.T, page)) {
	t.Parallel()
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(testenv.Root(), pattern))
		for _, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) { test(t, readPage(t, path)) })
		}
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the headings as GitHub spells them in links.
func (p page) anchors() (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

// packaged reports whether the packages install a file or folder beside the manual.
func packaged(t *testing.T, path string) bool {
	t.Helper()
	list, err := os.ReadFile(filepath.Join(testenv.Root(), "packaging", "documents"))
	if err != nil {
		t.Fatal(err)
	}
	return slices.ContainsFunc(strings.Fields(string(list)), func(entry string) bool {
		return strings.HasPrefix(path+"/", filepath.Join(testenv.Root(), entry)+"/")
	})
}

func TestLinks(t *testing.T) {
	eachPage(t, func(t *testing.T, p page) {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(p.prose, ""), -1) {
			to, err := url.Parse(match[1])
			if err != nil {
				t.Fatal(err)
			}
			if to.IsAbs() {
				continue
			}
			path := p.path
			if to.Path != "" {
				path = filepath.Join(filepath.Dir(p.path), to.Path)
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: there is no such file", to)
			} else if !packaged(t, path) {
				t.Errorf("%s: the link is dead in an installed package; see packaging/documents", to)
			} else if to.Fragment != "" && !slices.Contains(readPage(t, path).anchors(), to.Fragment) {
				t.Errorf("%s: there is no such heading", to)
			}
		}
	})
}
