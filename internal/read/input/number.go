package input

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// largest bounds every amount, so that its thousandths, and sums of thousands
// of them, fit a [Milli].
const largest = 1e12

var (
	errNotNumber = errors.New("is not a number")
	errNegative  = errors.New("is negative; give 0 or more")
	errTooLarge  = errors.New("is too large; the limit is 1e12")
	errTooLong   = errors.New("is past the limit of 100 years; give less, and check its unit: a bare number is seconds")
)

// Spellings of a number other than Go's.
var (
	ambiguous    = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)
	pointDecimal = regexp.MustCompile(`^[1-9]\d{0,2}([,' ’\x{a0}\x{202f}]\d{3})+(\.\d*)?$`)
	commaDecimal = regexp.MustCompile(`^([1-9]\d{0,2}([.' ’\x{a0}\x{202f}]\d{3})+|\d*)(,\d+([eE][-+]?\d+)?)?$`)
)

// ParseNumber reads an amount that is finite and not negative. Digits may be
// grouped and the decimal mark may be a comma, except where that leaves two
// readings, as in "1,200".
func ParseNumber(text string) (float64, error) {
	amount, err := number(strings.TrimSpace(text))
	if err != nil {
		return 0, unitless.explain(text, err)
	}
	return amount, nil
}

// ParseInt reads a whole number of either sign, spelled as for [ParseNumber].
func ParseInt(text string) (int, error) {
	if whole, err := strconv.Atoi(text); err == nil {
		return whole, nil
	}
	digits, negative := strings.CutPrefix(strings.Replace(strings.TrimSpace(text), "\u2212", "-", 1), "-")
	amount, err := number(digits)
	switch {
	case err != nil:
		return 0, unitless.explain(text, err)
	case amount != math.Trunc(amount):
		return 0, fmt.Errorf("%.40q is not a whole number", text)
	case negative:
		return -int(amount), nil
	}
	return int(amount), nil
}

func number(text string) (float64, error) {
	amount, err := decimal(text)
	if err != nil {
		amount, err = localised(text)
	}
	if err != nil {
		return 0, err
	}
	return bounded(amount)
}

func bounded(amount float64) (float64, error) {
	switch {
	case amount < 0:
		return 0, errNegative
	case amount > largest:
		return 0, errTooLarge
	}
	return math.Abs(amount), nil // -0 is 0
}

// decimal is [strconv.ParseFloat] without its NaN, infinities and hexadecimal.
func decimal(text string) (float64, error) {
	amount, err := strconv.ParseFloat(text, 64)
	if errors.Is(err, strconv.ErrRange) {
		return amount, nil
	}
	if err != nil || math.IsNaN(amount) || math.IsInf(amount, 0) || len(text) > 3 && strings.ContainsAny(text[1:3], "xX") {
		return 0, errNotNumber
	}
	return amount, nil
}

func localised(text string) (float64, error) {
	without := func(text, marks string) string {
		return strings.Map(func(r rune) rune {
			if strings.ContainsRune(marks+"' ’\u00a0\u202f", r) {
				return -1
			}
			return r
		}, text)
	}
	switch {
	case ambiguous.MatchString(text):
		return 0, fmt.Errorf("is ambiguous, as its comma may group thousands or mark decimals; write %s or %s",
			without(text, ","), strings.Replace(text, ",", ".", 1))
	case pointDecimal.MatchString(text):
		return decimal(without(text, ","))
	case commaDecimal.MatchString(text):
		return decimal(strings.Replace(without(text, "."), ",", ".", 1))
	}
	return 0, errNotNumber
}
