package configs_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/study/experiment"
)

var update = flag.Bool("update", false, "rewrite the generated tables in the manual")

var generatedTable = regexp.MustCompile(`(?s)<!-- generated: (\w+) -->\n.*?<!-- end -->`)

func TestTheManualListsEverySetting(t *testing.T) {
	tables := map[string][]settings.Field{
		"Run": settings.Fields[configs.Run](), "Experiment": settings.Fields[experiment.File]()[len(settings.Fields[configs.Run]()):],
		"Cluster": settings.Fields[configs.Cluster](), "NodeGroup": settings.Fields[configs.NodeGroup](), "Role": settings.Fields[configs.Role](),
		"Neighbour": settings.Fields[configs.Neighbour](), "Fault": settings.Fields[configs.Fault](),
	}
	for _, page := range []string{"../docs/reference/settings.md", "../docs/reference/input-files.md"} {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		current := generatedTable.ReplaceAllStringFunc(string(text), func(old string) string {
			name := generatedTable.FindStringSubmatch(old)[1]
			defer delete(tables, name)
			return fmt.Sprintf("<!-- generated: %s -->\n%s<!-- end -->", name, tableOf(tables[name]))
		})
		if *update {
			if err := os.WriteFile(page, []byte(current), 0o600); err != nil {
				t.Fatal(err)
			}
		} else if current != string(text) {
			t.Errorf("%s is out of date; run 'go test ./configs -run Manual -update'", page)
		}
	}
	for name := range tables {
		t.Errorf("the manual has no table for %s", name)
	}
}

func tableOf(fields []settings.Field) string {
	rows := "| Key | Takes | Default | Meaning |\n| --- | --- | --- | --- |\n"
	for _, f := range fields {
		if f.Removed() {
			continue
		}
		key, takes, fallback := "`"+f.Key+"`", f.Type(), ""
		if f.Section != "" {
			key += " or `" + f.Section + "`"
		}
		if f.Flag() == "" {
			takes = "secret"
		}
		if f.Required() {
			fallback = "required"
		} else if f.Default() != "" {
			fallback = "`" + f.Default() + "`"
		}
		rows += fmt.Sprintf("| %s | %s | %s | %s |\n", key, takes, fallback, strings.ReplaceAll(f.Help(), "*", `\*`))
	}
	return rows
}
