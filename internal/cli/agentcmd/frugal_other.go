//go:build !linux

package agentcmd

// beFrugal matters only on a cluster's nodes, which run Linux.
func beFrugal() {}
