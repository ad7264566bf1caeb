package gridfile

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/units"
)

// marketDocument is the answer of ENTSO-E's Transparency Platform to a request for prices.
type marketDocument struct {
	// Reason is why there are none.
	Reason string `xml:"Reason>text"`
	Series []struct {
		Area     string `xml:"in_Domain.mRID"`
		Currency string `xml:"currency_Unit.name"`
		Per      string `xml:"price_Measure_Unit.name"`
		Curve    string `xml:"curveType"`
		// Auction is 1, or absent, for the coupled day-ahead market.
		Auction int      `xml:"classificationSequence_AttributeInstanceComponent.position"`
		Periods []period `xml:"Period"`
	} `xml:"TimeSeries"`
}

type period struct {
	Start      string `xml:"timeInterval>start"`
	End        string `xml:"timeInterval>end"`
	Resolution string `xml:"resolution"`
	Points     []struct {
		Position int      `xml:"position"`
		Price    *float64 `xml:"price.amount"`
	} `xml:"Point"`
}

// variableBlocks is the type of curve that leaves out a point whose price is that of the one before.
const variableBlocks = "A03"

// offer is a period's prices. Of those that overlap, the first auction's count, and then the finest.
type offer struct {
	from, to, step units.Seconds
	auction        int
	spans          []Span
}

func parseENTSOE(data []byte, options Options) (File, error) {
	var document marketDocument
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil } // It is UTF-8 by now.
	switch err := decoder.Decode(&document); {
	case err != nil:
		return File{}, fmt.Errorf("%w; download it again", err)
	case len(document.Series) == 0:
		return File{}, fmt.Errorf("this is not ENTSO-E's prices (%.200s); ask for the document type A44", cmp.Or(document.Reason, "it has no TimeSeries"))
	case !options.Price:
		return File{}, errors.New("ENTSO-E's XML has prices, and no carbon intensities; give it as the series of prices")
	}
	first := document.Series[0]
	u, err := unitOf(first.Currency+" per "+first.Per, true)
	if err != nil {
		return File{}, err
	}
	var offers []offer
	for _, series := range document.Series {
		if series.Area != first.Area || series.Currency != first.Currency || series.Per != first.Per {
			return File{}, errors.New("the prices are of several areas or units; download those of one")
		}
		for _, p := range series.Periods {
			o, err := p.read(u, series.Curve == variableBlocks)
			if err != nil {
				return File{}, fmt.Errorf("the period from %.40q: %w; download it again", p.Start, err)
			}
			o.auction, offers = max(series.Auction, 1), append(offers, o)
		}
	}
	slices.SortStableFunc(offers, func(a, b offer) int {
		return cmp.Or(cmp.Compare(a.from, b.from), a.auction-b.auction, cmp.Compare(a.step, b.step))
	})
	file, until := File{Dated: true, Currency: u.currency}, -units.Never
	for _, o := range offers {
		for _, span := range o.spans {
			if span.From = max(span.From, until); span.From < span.To {
				file.Spans = append(file.Spans, span)
			}
		}
		until = max(until, o.to)
	}
	return file, nil
}

func (p *period) read(u unit, blocks bool) (o offer, err error) {
	const layout = "2006-01-02T15:04Z07:00"
	from, badStart := time.Parse(layout, p.Start)
	to, badEnd := time.Parse(layout, p.End)
	step, badStep := time.ParseDuration(strings.ToLower(strings.TrimPrefix(p.Resolution, "PT")))
	if cmp.Or(badStart, badEnd, badStep) != nil || step <= 0 {
		return o, errors.New("its start, end or resolution cannot be read")
	}
	o = offer{from: unix(from), to: unix(to), step: units.SecondsOf(step)}
	for i, point := range p.Points {
		at := o.from + units.Seconds(point.Position-1)*o.step
		if point.Price == nil || math.IsNaN(*point.Price*0) || at < o.from || at >= o.to || i > 0 && point.Position <= p.Points[i-1].Position {
			return o, fmt.Errorf("position %d has no price, or is out of place", point.Position)
		}
		span := Span{at, min(at+o.step, o.to), u.of(*point.Price)}
		if blocks {
			if span.To = o.to; i > 0 {
				o.spans[i-1].To = at
			}
		}
		o.spans = append(o.spans, span)
	}
	return o, nil
}
