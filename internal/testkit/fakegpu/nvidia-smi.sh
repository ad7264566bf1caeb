#!/bin/sh
# Stands in for nvidia-smi, over the files beside it.
cd "${0%/*}" || exit 255
hang() { while [ -e "$1" ]; do sleep 0.1; done; }
hang hung
if [ -e unloaded ]; then
	echo "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."
	exit 9
fi

fields= id= watts= period= show=
while [ $# -gt 0 ]; do
	case $1 in
	--query-gpu=*) show=boards fields=${1#*=} ;;
	--query-compute-apps=gpu_uuid,pid) show=processes ;;
	--format=csv,noheader,nounits) ;;
	pmon) show=use period=1000 ;;
	-i) id=$2 && shift ;;
	-pl) watts=$2 && shift ;;
	-lms) period=$2 && shift ;;
	*) echo "Invalid combination of input arguments: $1" && exit 2 ;;
	esac
	shift
done

if [ -n "$watts" ]; then
	hang stuck
	[ -e "$id.limit" ] || { echo "No devices were found" && exit 6; }
	[ -e denied ] && echo "Failed to set power management limit: Insufficient Permissions" && exit 4
	[ "$watts" -ge 200 ] && [ "$watts" -le 700 ] || { echo "Provided power limit is not a valid power limit" && exit 2; }
	echo "$id $watts" >>writes
	echo "$watts" >"$id.$$" && mv "$id.$$" "$id.limit"
	exit
fi

boards() {
	if [ -e capture ]; then
		awk -F ', ' -v fields="$fields" '
			NR == 1 { for (i = 1; i <= NF; i++) { sub(/ \[.*/, "", $i); column[$i] = i } }
			NR == 2 { n = split(fields, asked, ",")
				for (i = 1; i <= n; i++) {
					if (!(asked[i] in column)) exit 2
					cell = $(column[asked[i]]); sub(/ [W%]$/, "", cell); printf "%s%s", cell, i < n ? ", " : "\n" } }' capture
		return
	fi
	index=0
	while read -r uuid; do
		read -r draw <"$uuid.demand"
		read -r limit <"$uuid.limit"
		case $draw in
		lost) echo "Unable to determine the device handle for GPU$index: 0000:0$index:00.0: Unknown Error" ;;
		*[!0-9]*) echo "$index, $uuid, $draw, $limit.00, 200.00, 700.00, 700.00, NVIDIA H100 80GB HBM3" ;;
		*) echo "$index, $uuid, $((draw < limit ? draw : limit)).00, $limit.00, 200.00, 700.00, 700.00, NVIDIA H100 80GB HBM3" ;;
		esac
		index=$((index + 1))
	done <order
}
processes() { while read -r _ uuid pid _; do echo "$uuid, $pid"; done <users; }
use() {
	echo "# gpu         pid   type     sm    mem    enc    dec    jpg    ofa    command"
	while read -r index _ pid sm; do
		[ "$index" = "$id" ] && echo "    $index      $pid     C     $sm     10      -      -      -      -    train"
	done <users
}

$show
while [ -n "$period" ] && [ ! -e unloaded ]; do
	sleep "$((period / 1000)).$((period % 1000 / 100))"
	hang hung
	$show
done
