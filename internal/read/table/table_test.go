package table

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// read returns the rows as "LINE:name=watts", or the error.
func read(text string) string {
	r, err := Open(strings.NewReader(text), "name", "watts")
	if err != nil {
		return err.Error()
	}
	var rows []string
	err = r.Each(func(row Row) error {
		watts, err := Parse(r, row, r.Index("watts"), input.ParseWatts)
		rows = append(rows, fmt.Sprintf("%d:%s=%v", row.Line, row.Cell(r.Index("name")), float64(watts)))
		return err
	})
	if err != nil {
		return err.Error()
	}
	return strings.Join(rows, " ")
}

func TestTablesAsTheyAreSaved(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("name\twatts\r\né\t1.5\r\n")
	for text, want := range map[string]string{
		wide:                                   "2:é=1.5",
		"\ufeffName , WATTS\r\n a , 1.5\r\n":   "2:a=1.5",
		"sep=;\nname;watts\na;63,141\n":        "3:a=63.141",
		"name;watts\na;1.200\nb;2.5":           "2:a=1.2 3:b=2.5",
		"name\twatts\na\t1,200\nb\t2,5":        "2:a=1.2 3:b=2.5",
		"name,watts\na,\"1,200\"\nb,2.5":       "2:a=1200 3:b=2.5",
		"Name,\n5\" x\n\nname,watts\n,\n\na,1": "7:a=1",
		"T\rname,watts\r\r\"a\nb\",1\rc,2":     "4:a\nb=1 6:c=2",
		",name,watts,\n,a,1,\n":                "2:a=1",
		"name,Watts (kW)\na,1.5\nb,20W":        "2:a=1500 3:b=20",
		"name,watts\n'=1+1,1\n'q',2":           "2:=1+1=1 3:'q'=2",
	} {
		if got := read(text); got != want {
			t.Errorf("%q gave %q; want %q", text, got, want)
		}
	}
}

func TestMistakesHaveALineAndARemedy(t *testing.T) {
	for text, want := range map[string]string{
		"name,watts\ra,1\rb,x\r":    `line 3: watts: "x"`,
		"a,1\n":                     "no header row",
		"name,watts,Watts\n":        `line 1: column "Watts" is there twice`,
		"name,watts\na,1,5\n":       "line 2: 3 cells for 2 columns",
		"name,watts\na,\"1,200\"\n": `line 2: watts: "1,200" is ambiguous`,
		"name;watts\na;1.200\n":     `line 2: watts: "1.200" is ambiguous`,
		"t\nname,watts\n\"a,1\nb,2": "line 3: a quotation mark",
		"name,watts\ncaf\xe9,1\n":   "line 2: not UTF-8",
	} {
		if got := read(text); !strings.Contains(got, want) {
			t.Errorf("%q gave %q; want %q in it", text, got, want)
		}
	}
}

func TestNoRowIsLostWithoutAWord(t *testing.T) {
	const swallowed = "line 2: a quotation mark opens here and closes on line "
	for text, want := range map[string]string{
		"name|watts|note\na|1|\"x\nb|2|y\nc|3|z\"\n":          swallowed + "4",
		"name\twatts\n\"a\t1\n\nb\"\t2\n":                     swallowed + "4",
		"name,watts,n,note,x\na,1,1,\"x\nb,2,2\nc,3,3,z\",":   swallowed + "4",
		"name|watts|n|note\na|1|1|\"5 inch\nb|2|2\nc|3|3|z\"": swallowed + "4",
		"name|watts|note\na|1|\"x\nb|2\nc|3|z\"\n":            swallowed + "4",
		"name,watts\na,1\x00\x00b,2\n":                        "line 2: it holds NUL bytes",
		"name,watts,cmd\na,1,\"cut -f 1,2\necho\"\nb,2\n":     "2:a=1 4:b=2",
		"a,1,5\nname,watts,n\nb,2,5\n":                        "line 1: this row is above the header on line 2",
		"Made,2026-01-01,8:00\nname,watts,n,m\nb,2,5,1\n":     "3:b=2",
	} {
		if got := read(text); !strings.HasPrefix(got, want) {
			t.Errorf("%q gave %q; want %q", text, got, want)
		}
	}
	_, err := Open(strings.NewReader("a,b\n1,x\nc,b,a\nx,y,1\n"), "a", "b", "c")
	if err == nil || !strings.HasPrefix(err.Error(), "line 2: this row is above the header") {
		t.Errorf("two files joined gave %v", err)
	}
}

func TestALateDecimalMarkIsNotOverlooked(t *testing.T) {
	for _, rows := range []string{"a\t1.200\n%sb\t2,5\n", "a;1,200\n%sb;2.5\n"} {
		separator := rows[1:2]
		text := "name" + separator + "watts\n" + fmt.Sprintf(rows, strings.Repeat("\n", headBytes))
		if got := read(text); !strings.Contains(got, "another decimal mark") {
			t.Errorf("%q gave %q", rows, got)
		}
	}
}

func TestRowsBeyondTheHeadAreRead(t *testing.T) {
	const count = headBytes
	if got, want := read("name,watts\n"+strings.Repeat("a,1\n", count)), fmt.Sprint(count+1, ":a=1"); !strings.HasSuffix(got, want) {
		t.Errorf("the table ends in %q; want %q", got[max(0, len(got)-40):], want)
	}
}

func FuzzGuardedTextSurvives(f *testing.F) {
	for _, seed := range []string{"=1+1", "'=1", "''", "-x", " @a", "'plain", "\tx"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		guarded := Guard(text)
		if Unguard(guarded) != text || strings.IndexAny(guarded, "=+-@\t\r") == 0 {
			t.Errorf("%q is guarded as %q and read as %q", text, guarded, Unguard(guarded))
		}
	})
}

func FuzzOpen(f *testing.F) {
	f.Add("title\nname;watts (kW)\n\"a\";1,5\n")
	f.Fuzz(func(t *testing.T, text string) {
		if got := read(text); strings.Contains(got, csv.ErrQuote.Error()) && !strings.Contains(text, csv.ErrQuote.Error()) {
			t.Errorf("%q gave an error without a remedy: %s", text, got)
		}
	})
}
