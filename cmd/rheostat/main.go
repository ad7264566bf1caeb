// Command rheostat is an energy-aware scheduler for Apache Mesos.
package main

import "github.com/rheostat-sched/rheostat"

func main() { rheostat.Main() }
