// Package trials has only tests. They use the rheostat program as a user would:
// through its command line, its signals and the files that it leaves.
package trials
