#!/bin/sh
# Reads a command's process id, waits for Fleet's pipe to close, then kills all that the command started.
# $1 names the variable that marks its descendants. They are all there is to go by if no id arrived.
trap '' HUP INT QUIT TERM
read -r leader
read -r _

descendants() {
    grep -lsF -e "$1" /proc/[0-9]*/environ
    [ -z "$leader" ] || grep -lsE "\) [^Z] [0-9]+ [0-9]+ $leader [^)]*\$" /proc/[0-9]*/stat
}

[ -z "$leader" ] || kill -s KILL -- "-$leader"
# One look would miss a process that is forking or starting a program just then.
for _ in 1 2 3 4 5 6 7 8; do
    for file in $(descendants "$1"); do
        file=${file#/proc/}
        kill -s KILL "${file%/*}"
    done
done
