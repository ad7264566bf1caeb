package settings

import "github.com/spf13/pflag"

// AddFlags adds a flag for each setting of T that is not a secret. Values are
// checked when they are loaded.
func AddFlags[T any](flags *pflag.FlagSet) {
	for _, f := range Fields[T]() {
		if f.Flag() == "" || f.typ == nodeType {
			continue
		}
		flag := flags.VarPF(&flagValue{kind: f.Type()}, f.Flag(), "", f.Help())
		flag.DefValue, flag.Hidden = f.Default(), f.Removed()
		if f.Type() == "bool" {
			flag.NoOptDefVal = "true"
		}
	}
}

// flagValue keeps a flag's text. A list or map that is given again grows.
type flagValue struct{ kind, text string }

func (v *flagValue) String() string { return v.text }
func (v *flagValue) Type() string   { return v.kind }

func (v *flagValue) Set(text string) error {
	if v.text != "" && (v.kind == "list" || v.kind == "map") {
		text = v.text + "," + text
	}
	v.text = text
	return nil
}

// textFlag shows viper a flag as text, which viper would otherwise convert
// without reporting a mistake.
type textFlag struct{ flag *pflag.Flag }

func (f textFlag) HasChanged() bool    { return f.flag.Changed }
func (f textFlag) Name() string        { return f.flag.Name }
func (f textFlag) ValueString() string { return f.flag.Value.String() }
func (f textFlag) ValueType() string   { return "string" }
