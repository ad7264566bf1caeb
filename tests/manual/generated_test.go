package manual

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/cli"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/study/experiment"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

var update = flag.Bool("update", false, "rewrite the generated tables in the manual")

var generatedTable = regexp.MustCompile(`(?s)<!-- generated: (\w+) -->\n.*?<!-- end -->`)

func TestGeneratedTables(t *testing.T) {
	run := settings.Fields[configs.Run]()
	tables := map[string]string{
		"Run":        tableOf(run),
		"Experiment": tableOf(settings.Fields[experiment.File]()[len(run):]),
		"Agent":      tableOf(settings.Fields[agent.Settings]()),
		"Cluster":    tableOf(settings.Fields[configs.Cluster]()),
		"NodeGroup":  tableOf(settings.Fields[configs.NodeGroup]()),
		"Role":       tableOf(settings.Fields[configs.Role]()),
		"Neighbour":  tableOf(settings.Fields[configs.Neighbour]()),
		"Fault":      tableOf(settings.Fields[configs.Fault]()),
		"Commands":   "| Command | Does | Flags |\n| --- | --- | --- |\n" + rowsBelow(cli.NewRoot()),
	}
	for _, name := range []string{"settings.md", "input-files.md", "commands.md"} {
		page := filepath.Join(testenv.Root(), "docs", "reference", name)
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		current := generatedTable.ReplaceAllStringFunc(string(text), func(old string) string {
			name := generatedTable.FindStringSubmatch(old)[1]
			defer delete(tables, name)
			return fmt.Sprintf("<!-- generated: %s -->\n%s<!-- end -->", name, tables[name])
		})
		if *update {
			if err := os.WriteFile(page, []byte(current), 0o600); err != nil {
				t.Fatal(err)
			}
		} else if current != string(text) {
			t.Errorf("%s is out of date; run 'go test ./tests/manual -run Generated -update'", name)
		}
	}
	for name := range tables {
		t.Errorf("the manual has no table for %s", name)
	}
}

// rowsBelow returns a row for each command under parent.
func rowsBelow(parent *cobra.Command) (rows string) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			use := strings.TrimPrefix(parent.CommandPath()+" "+cmd.Use, "rheostat ")
			rows += fmt.Sprintf("| `%s` | %s | %s |\n", strings.ReplaceAll(use, "|", `\|`), cmd.Short, flagsOf(cmd)) + rowsBelow(cmd)
		}
	}
	return rows
}

// flagsOf lists a command's flags. Where it takes a whole table of settings, a link stands for those.
func flagsOf(cmd *cobra.Command) string {
	var listed []string
	var linked []settings.Field
	switch {
	case cmd.Flags().Lookup("agents-port") != nil:
		listed, linked = []string{"[Settings](settings.md#keys)"}, settings.Fields[configs.Run]()
	case cmd.Flags().Lookup("state-dir") != nil:
		listed, linked = []string{"[Agent settings](settings.md#the-power-agents-settings)"}, settings.Fields[agent.Settings]()
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && !slices.ContainsFunc(linked, func(field settings.Field) bool { return field.Flag() == f.Name }) {
			listed = append(listed, "`--"+f.Name+"`")
		}
	})
	return strings.Join(listed, ", ")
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
