// Package manual tests the README and the pages under docs: their links resolve, in
// the packages too, their tables match the code, and their commands work.
//
// The "sh" blocks of a page are run in order, as one script, in a copy of the source
// tree. A block that cannot run there says what it lacks after the language, as in
// "sh needs=cluster" or "sh needs=root". Its rheostat commands are only parsed.
package manual
