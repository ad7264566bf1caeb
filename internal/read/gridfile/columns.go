package gridfile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/currency"
)

// Titles are matched by their words: "Price (€/MWh)" is "price eur per mwh".
var (
	symbols  = strings.NewReplacer("₂", "2", "/", " per ", "€", " eur ", "$", " usd ", "£", " gbp ", "¢", " cent ", "%", " percent ")
	nonWords = regexp.MustCompile(`[^\pL\d]+`)

	carbonTitle = regexp.MustCompile(`co2|intensity|\bg per kwh|^(carbon|moer)$`)
	priceTitle  = regexp.MustCompile(`price|tariff|^(cost|rate)\b|\bper [km]wh`)
	vagueTitle  = regexp.MustCompile(`^(value|forecast|actual)\b`)
	otherTitle  = regexp.MustCompile(`percent|\b(index|area|zone|units?)$`)
	perEnergy   = regexp.MustCompile(`\b([km])wh\b`)
	mass        = regexp.MustCompile(`\b(g|grams?|kg|t|tonnes?|lbs?)( ?co2\S*( eq?)?)?( per)? [km]wh\b`)
	grams       = map[string]float64{"g": 1, "gram": 1, "kg": 1e3, "t": 1e6, "tonne": 1e6, "lb": 453.59237}
	// hundredths are the coins that prices are given in, and their currency where it is plain.
	hundredths = map[string]string{"c": "", "ct": "", "cent": "", "cents": "", "öre": "", "øre": "", "ore": "", "p": "GBP", "pence": "GBP", "gbx": "GBP", "rappen": "CHF"}
)

func words(title string) string {
	return strings.TrimSpace(nonWords.ReplaceAllString(symbols.Replace(strings.ToLower(title)), " "))
}

// valueColumns returns the column that has the values, and the one that stands in where
// that is blank, or -1. A life-cycle figure goes before a direct one.
func valueColumns(titles []string, options Options) (column, spare int, err error) {
	matching := func(among []int, pattern *regexp.Regexp, want bool) []int {
		return slices.DeleteFunc(slices.Clone(among), func(i int) bool { return pattern.MatchString(words(titles[i])) != want })
	}
	var all []int
	for i, title := range titles {
		if !otherTitle.MatchString(words(title)) {
			all = append(all, i)
		}
	}
	found, wanted := matching(all, carbonTitle, true), "carbon intensities; title it gco2_per_kwh"
	if options.Price {
		found, wanted = matching(matching(all, priceTitle, true), carbonTitle, false), "prices; title it with their unit, as in eur_per_mwh"
	}
	if len(found) == 0 {
		found = matching(all, vagueTitle, true)
	}
	forecasts, outcomes := matching(found, forecastTitle, true), matching(found, forecastTitle, false)
	if spare = -1; len(outcomes) == 0 || options.Forecast && len(forecasts) > 0 {
		found = forecasts
	} else if found = outcomes; len(forecasts) == 1 {
		spare = forecasts[0]
	}
	if whole := matching(found, wholeTitle, true); len(whole) > 0 {
		found = whole
	}
	switch len(found) {
	case 0:
		return 0, 0, errors.New("no column has " + wanted)
	case 1:
		return found[0], spare, nil
	}
	return 0, 0, fmt.Errorf("both %.60q and %.60q could be meant; remove one", titles[found[0]], titles[found[1]])
}

var (
	forecastTitle = regexp.MustCompile(`forecast`)
	wholeTitle    = regexp.MustCompile(`\blca\b|life ?cycle`)
)

// unit takes a file's numbers to grams, or to whole currency, per kWh.
type unit struct {
	scale    float64
	currency string
}

// unitOf finds the unit in a column's title and whatever else the file says of it.
func unitOf(text string, price bool) (unit, error) {
	text = words(strings.ReplaceAll(text, "GBp", "pence"))
	per, weight := perEnergy.FindStringSubmatch(text), mass.FindStringSubmatch(text)
	u := unit{scale: 1}
	if per != nil && per[1] == "m" {
		u.scale = 1e-3
	}
	switch {
	case !price && weight != nil:
		u.scale *= grams[strings.TrimSuffix(weight[1], "s")]
		return u, nil
	case !price && per == nil && !strings.Contains(text, "percent"):
		return u, nil
	case !price:
		return u, fmt.Errorf("%.60q is no mass per kWh or MWh; give a unit such as gco2_per_kwh", text)
	case per == nil || weight != nil:
		return u, fmt.Errorf("%.60q is no price per kWh or MWh; give its unit, as in eur_per_mwh or \"price (ct/kWh)\"", text)
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, "euro", "eur ")) {
		if of, coin := hundredths[word]; coin {
			u.scale, u.currency = u.scale/100, cmp.Or(u.currency, of)
		} else if code, err := currency.ParseISO(word); err == nil && word != "all" {
			u.currency = code.String()
		}
	}
	return u, nil
}

// of converts a number, and leaves no noise in its last digits.
func (u unit) of(number float64) float64 { return math.Round(number*u.scale*1e9) / 1e9 }
